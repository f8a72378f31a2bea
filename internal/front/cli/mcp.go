//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/front/mcpserver"
)

func newMCP() *cobra.Command {
	command := &cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve shell and file tools that run in one sandbox, over MCP on stdio",
		Long: `Serve shell, file and checkpoint tools over the Model Context Protocol, on stdin and stdout.

They all run in one sandbox, which is removed when the server ends. Questions go
to the client where it can ask them, and otherwise to cordon ask.`,
		Example: `  claude mcp add cordon -- cordon mcp
  gemini mcp add cordon cordon mcp
  codex mcp add cordon -- cordon mcp --stage --name review`,
		Args: cobra.NoArgs,
	}
	policy, flags := addPolicyFlags(command), command.Flags()
	flags.StringVar(&policy.options.Name, "name", "", "call the sandbox `NAME`")
	flags.BoolVar(&policy.options.Keep, "keep", false,
		"leave the sandbox running, and use it again next time; needs --name")
	flags.BoolVar(&policy.options.Stage, "stage", false, "work on a copy of the workspace, until cordon apply")
	dryRun := flags.Bool("dry-run", false, "print the plan, and serve nothing")
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		if *dryRun {
			policy.options.Keep = true
			return showPlan(&cordon.Cmd{Options: policy.options}, *asJSON)
		}
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		// A client that has closed its pipes must not keep the sandbox from being removed.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return mcpserver.Serve(ctx, mcpserver.Config{
			Options: policy.options, Version: command.Root().Version, Warn: say,
		})
	}
	return command
}
