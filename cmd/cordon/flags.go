//go:build unix

package main

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

// policyFlags collects the flags that shape a sandbox.
type policyFlags struct{ settings config.Settings }

func (f *policyFlags) options() cordon.Options { return cordon.Options(f.settings) }

func addPolicyFlags(command *cobra.Command) *policyFlags {
	f := addKeyFlags(command)
	addWorkspaceFlag(command, &f.settings.Workspace)
	return f
}

// addKeyFlags adds the flags of the named config keys, or of all.
func addKeyFlags(command *cobra.Command, names ...string) *policyFlags {
	f := &policyFlags{}
	flags := command.Flags()
	flags.SortFlags = false
	for _, key := range config.Keys() {
		if len(names) > 0 && !slices.Contains(names, key.Name) {
			continue
		}
		flag := flags.VarPF(keyFlag{key, &f.settings}, key.Flag, key.Short, key.Help)
		if key.Switch {
			flag.NoOptDefVal = "true"
		}
		if key.Choices != nil {
			_ = command.RegisterFlagCompletionFunc(key.Flag, cobra.FixedCompletions(key.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	return f
}

func addWorkspaceFlag(command *cobra.Command, workspace *string) {
	command.Flags().StringVarP(workspace, "workspace", "C", "", "the project's folder, `DIR` (default: the current one)")
	_ = command.MarkFlagDirname("workspace")
}

// keyFlag is a config key as a pflag.Value.
type keyFlag struct {
	key      config.Key
	settings *config.Settings
}

func (f keyFlag) Set(text string) error {
	err := f.key.Set(f.settings, text)
	if err == nil && f.key.Switch {
		// Options cannot tell false from not given, but a variable can.
		return os.Setenv(f.key.Variable(), text)
	}
	return err
}

func (f keyFlag) String() string { return "" }

func (f keyFlag) Type() string {
	if f.key.Switch {
		return "bool"
	}
	return "string"
}

func addJSONFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
