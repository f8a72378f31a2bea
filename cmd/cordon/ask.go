//go:build unix

package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// group makes a command that only holds others, and refuses an unknown one.
func group(command *cobra.Command, members ...*cobra.Command) *cobra.Command {
	command.Args = cobra.NoArgs
	command.RunE = func(*cobra.Command, []string) error { return command.Help() }
	command.AddCommand(members...)
	return command
}

// onHost adapts a command that works on Cordon's own state.
func onHost(run func(host state.Host, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		host, err := state.Current()
		if err != nil {
			return err
		}
		return run(host, args)
	}
}

func newAsk() *cobra.Command {
	list := &cobra.Command{Use: "ls", Short: "List the questions that are waiting", Args: cobra.NoArgs}
	asJSON := addJSONFlag(list)
	list.RunE = onHost(func(host state.Host, _ []string) error {
		questions, err := approval.Queue{Host: host}.List()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(questions)
		}
		t := display.NewTable(os.Stdout)
		for _, q := range questions {
			t.Row(q.ID, q.Op, q.Target, q.Reason)
		}
		return t.Flush()
	})
	answer := &cobra.Command{
		Use: "answer ID once|always|deny", Short: "Answer a question", Args: cobra.ExactArgs(2),
		RunE: onHost(func(host state.Host, args []string) error {
			answer, err := policy.Choose("answer", args[1], approval.Answers())
			if err != nil {
				return err
			}
			return approval.Queue{Host: host}.Answer(args[0], answer)
		}),
	}
	return group(&cobra.Command{
		Use: "ask", Short: "See and answer the questions of runs with --ask queue",
		Example: "  cordon ask ls\n  cordon ask answer k3v7q2ab once",
	}, list, answer)
}
