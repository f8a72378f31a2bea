//go:build unix

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

func newShell() *cobra.Command {
	command := &cobra.Command{
		Use:   "sh [flags] 'LINE'",
		Short: "Run a shell line as the command rules say",
		Long: `Run a shell line under the profile that the command rules give it.

With no rule the workspace starts read-only, and the line's first write is a question.`,
		Example: `  cordon sh 'git status | head'
  cordon sh --require ~/.m2 'mvn package'`,
	}
	flags := addRunFlags(command)
	command.Flags().SetInterspersed(true)
	command.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return hint.Wrap(errors.New("sh takes one line"), "quote it, as in: cordon sh 'make test | tail'")
		}
		return flags.run(cordon.Shell(command.Context(), args[0]))
	}
	return command
}
