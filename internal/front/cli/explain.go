//go:build unix

package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/display"
)

func newExplain() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [flags] read|write|connect TARGET",
		Short: "Say whether something would be allowed, and by which rule",
		Long: "Say whether something would be allowed, and by which rule.\n\n" +
			"The exit status is 0 if it is allowed, and 1 if not.",
		Example: `  cordon explain write .git/hooks/pre-commit
  cordon explain --profile strict-open read ~/notes.txt
  cordon explain connect example.com:443`,
		Args: cobra.ExactArgs(2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return []string{"read", "write", "connect"}, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
	}
	flags, asJSON := addPolicyFlags(command), addJSONFlag(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		plan, err := cordon.NewPlan(flags.options)
		if err != nil {
			return err
		}
		verdict, err := plan.Explain(args[0], args[1])
		if err != nil {
			return err
		}
		for _, warning := range plan.Warnings {
			say(warning)
		}
		if *asJSON {
			err = printJSON(verdict)
		} else {
			printVerdict(verdict)
		}
		if err == nil && !verdict.Allowed {
			return exitStatus(1)
		}
		return err
	}
	return command
}

func printVerdict(v cordon.Verdict) {
	outcome := "blocked"
	if v.Allowed {
		outcome = "allowed"
	}
	fmt.Printf("%s: %s %s\nrule: %s\n", outcome, v.Op, display.Clean(v.Target), display.Clean(v.Rule))
	if v.Fix != "" {
		fmt.Println("hint:", display.Clean(v.Fix))
	}
}
