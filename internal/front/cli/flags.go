//go:build unix

package cli

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
)

// policyFlags collects the flags that shape a sandbox.
type policyFlags struct{ options cordon.Options }

func addPolicyFlags(command *cobra.Command) *policyFlags {
	f := addSettingFlags(command, everySetting)
	addWorkspaceFlag(command, &f.options.Workspace)
	return f
}

func everySetting(cordon.Setting) bool { return true }

// addSettingFlags adds a flag for each setting that is wanted.
func addSettingFlags(command *cobra.Command, wanted func(cordon.Setting) bool) *policyFlags {
	f := &policyFlags{}
	flags := command.Flags()
	flags.SortFlags = false
	for _, setting := range cordon.Settings() {
		if !wanted(setting) {
			continue
		}
		flag := flags.VarPF(settingFlag{setting, &f.options}, setting.Flag, setting.Short, setting.Help)
		flag.Annotations = map[string][]string{groupAnnotation: {setting.Group}}
		if setting.Switch {
			flag.NoOptDefVal = "true"
		}
		if setting.Choices != nil {
			_ = command.RegisterFlagCompletionFunc(setting.Flag,
				cobra.FixedCompletions(setting.Choices, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	return f
}

func addWorkspaceFlag(command *cobra.Command, workspace *string) {
	command.Flags().StringVarP(workspace, "workspace", "C", "",
		"the project's folder, `DIR` (default: the current one)")
	_ = command.MarkFlagDirname("workspace")
}

// settingFlag is a setting as a pflag.Value.
type settingFlag struct {
	setting cordon.Setting
	options *cordon.Options
}

func (f settingFlag) Set(text string) error { return f.options.Set(f.setting.Key, text) }

func (f settingFlag) String() string { return "" }

func (f settingFlag) Type() string {
	if f.setting.Switch {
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
