//go:build unix

package main

import "github.com/spf13/cobra"

func newMCP() *cobra.Command { return &cobra.Command{Use: "mcp", Hidden: true} }
