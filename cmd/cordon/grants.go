//go:build unix

package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

func newGrants() *cobra.Command {
	var workspace string
	list := &cobra.Command{Use: "ls", Short: "List saved answers", Args: cobra.NoArgs}
	list.Flags().StringVarP(&workspace, "workspace", "C", "", "only those for the workspace `DIR`")
	asJSON := addJSONFlag(list)
	list.RunE = onHost(func(host state.Host, _ []string) error {
		all, err := approval.AllSaved(host)
		dir, dirErr := os.Getwd()
		if err = errors.Join(err, dirErr); err != nil {
			return err
		}
		if workspace != "" {
			only := paths.Real(paths.Absolute(workspace, dir, host.Home))
			all = slices.DeleteFunc(all, func(saved approval.Saved) bool { return saved.Workspace != only })
		}
		if *asJSON {
			return printJSON(all)
		}
		t := display.NewTable(os.Stdout)
		for _, saved := range all {
			if saved.Profile != "" {
				saved.Target += " (" + string(saved.Profile) + ")"
			}
			t.Row(saved.ID, saved.Op, saved.Target, "in "+saved.Workspace)
		}
		return t.Flush()
	})
	remove := &cobra.Command{
		Use: "rm ID...", Short: "Remove saved answers", Args: cobra.MinimumNArgs(1),
		RunE: onHost(func(host state.Host, ids []string) (err error) {
			for _, id := range ids {
				err = errors.Join(err, approval.Remove(host, id))
			}
			return err
		}),
	}
	return group(&cobra.Command{
		Use: "grants", Short: `See and remove what "always" has saved`,
		Example: "  cordon grants ls -C .\n  cordon grants rm 4f2a9c01be",
	}, list, remove)
}
