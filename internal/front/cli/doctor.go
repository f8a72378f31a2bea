//go:build unix

package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/display"
)

func newDoctor() *cobra.Command {
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check this host, and say how to mend it",
		Long:    "Check this host by running a command on each tier, and by trying each engine.\n\nThe exit status is 0 if a tier of the default backend works, and 1 if none does.",
		Example: "  cordon doctor\n  cordon doctor --json",
		Args:    cobra.NoArgs,
	}
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		diagnosis, err := cordon.Caller{}.Doctor(command.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(diagnosis)
		} else {
			printDiagnosis(diagnosis)
		}
		if err == nil && diagnosis.Tier == "" {
			return exitStatus(1)
		}
		return err
	}
	return command
}

func printDiagnosis(diagnosis *cordon.Diagnosis) {
	t := display.NewTable(os.Stdout)
	for _, finding := range slices.Concat(diagnosis.Findings, diagnosis.Backends) {
		if finding.OK {
			t.Row("ok", finding.Name, finding.Detail)
		} else {
			t.Row("no", finding.Name, finding.Detail)
			t.Row("", "", "hint: "+finding.Fix)
		}
	}
	_ = t.Flush()
	if diagnosis.Tier == "" {
		fmt.Println("\nNo tier works here, so Cordon will refuse to run commands.")
		return
	}
	fmt.Printf("\nCommands will run on the %s tier.\n", diagnosis.Tier)
	for _, difference := range diagnosis.Differences {
		fmt.Println("  -", difference)
	}
}
