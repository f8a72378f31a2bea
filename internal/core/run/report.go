//go:build unix

package run

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/core/exit"
)

// Report is the outcome of a command.
type Report struct {
	ExitCode int               `json:"exit_code"`
	Denials  []approval.Denial `json:"denials"`
	Grants   []approval.Grant  `json:"grants"`
	// Limit is the flag of a limit that the command hit, such as "--memory".
	Limit string `json:"limit,omitempty"`
	// Sandbox is the run's name in the audit log.
	Sandbox string `json:"sandbox,omitempty"`
}

// ReportOf is the report of a command that ended with err, and met no denial.
func ReportOf(err error) Report {
	report := Report{ExitCode: exit.Code(err), Denials: []approval.Denial{}, Grants: []approval.Grant{}}
	if failure, failed := errors.AsType[*exit.Error](err); failed {
		report.Limit = failure.Limit
	}
	return report
}

// summaryLines bounds the summary. The report has the rest.
const summaryLines = 8

// WriteSummary tells a person what was blocked, a line for each fix, and which
// limit was hit. It writes nothing if there is nothing to tell.
func (r Report) WriteSummary(w io.Writer) {
	if len(r.Denials) > 0 {
		writeDenials(w, r.Denials)
	}
	if r.Limit != "" {
		display.Say(w, "the command hit its "+r.Limit+" limit")
	}
}

func writeDenials(w io.Writer, denials []approval.Denial) {
	type group struct {
		approval.Denial
		more int
	}
	var groups []group
	for _, denial := range denials {
		alike := func(g group) bool { return g.Op == denial.Op && advice(g.Denial) == advice(denial) }
		if i := slices.IndexFunc(groups, alike); i >= 0 {
			groups[i].more++
		} else if len(groups) <= summaryLines {
			groups = append(groups, group{Denial: denial})
		}
	}
	if len(denials) == 1 {
		display.Say(w, "blocked 1 thing")
	} else {
		display.Say(w, "blocked "+strconv.Itoa(len(denials))+" things")
	}
	t := display.NewTable(w)
	for _, g := range groups[:min(len(groups), summaryLines)] {
		if g.more > 0 {
			g.Target += fmt.Sprintf(" and %d more", g.more)
		}
		t.Row("  "+g.Op, g.Target, "by "+g.Process, advice(g.Denial))
	}
	_ = t.Flush()
	if len(groups) > summaryLines {
		fmt.Fprintln(w, "  and others; --report FILE lists them all")
	}
}

func advice(denial approval.Denial) string {
	if denial.Fix == "" {
		return "rule: " + denial.Rule
	}
	return "hint: " + denial.Fix
}
