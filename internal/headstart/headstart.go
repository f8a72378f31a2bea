// Package headstart, when the cordon command imports it, begins to boot a guest
// before the rest of the program has initialised or read its flags. It guesses
// from the command line. A wrong guess costs time and nothing else, since a
// guest does nothing until it has been given a policy.
package headstart

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/backend/native"
)

func init() {
	if len(os.Args) < 3 || os.Args[1] != "run" && os.Args[1] != "sh" || os.Getenv(native.TierVariable) != "" {
		return
	}
	flags := os.Args[2:]
	if end := slices.Index(flags, "--"); end >= 0 {
		flags = flags[:end]
	}
	if !slices.ContainsFunc(flags, func(flag string) bool {
		return strings.HasSuffix(flag, "open") || slices.Contains([]string{"--dry-run", "--keep", "--debug", "--help", "-h"}, flag)
	}) {
		native.HeadStart()
	}
}
