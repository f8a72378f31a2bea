//go:build unix

package main

import "github.com/spf13/cobra"

func newHook() *cobra.Command { return &cobra.Command{Use: "hook", Hidden: true} }
