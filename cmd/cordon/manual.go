//go:build unix && manual

package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/cordon-sandbox/cordon/internal/front/cli"
)

// With this build tag, `cordon manual DIR` writes the manual pages. Its library
// would slow every start of the real program.
func init() {
	if len(os.Args) != 3 || os.Args[1] != "manual" {
		return
	}
	root := cli.NewRoot(version)
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Section: "1", Source: "Cordon", Manual: "Cordon manual"}
	if err := doc.GenManTree(root, header, os.Args[2]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
