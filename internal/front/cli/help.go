//go:build unix

package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func addGroup(root *cobra.Command, title string, members ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, member := range members {
		member.GroupID = title
	}
	root.AddCommand(members...)
}

// groupAnnotation holds the heading under which a flag is listed.
const groupAnnotation = "group"

// groupedUsage lists a command's own flags as plain does, and after them the settings, under their headings.
func groupedUsage(plain func(*cobra.Command) error) func(*cobra.Command) error {
	return func(command *cobra.Command) error {
		var headings []string
		groups := map[string]*pflag.FlagSet{}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			for _, heading := range flag.Annotations[groupAnnotation] {
				if groups[heading] == nil {
					headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
				}
				groups[heading].AddFlag(new(*flag))
				flag.Hidden = true
			}
		})
		err := plain(command)
		for _, heading := range headings {
			fmt.Fprintf(command.OutOrStderr(), "\n%s:\n%s", heading, groups[heading].FlagUsages())
		}
		return err
	}
}
