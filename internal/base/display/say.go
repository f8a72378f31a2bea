package display

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Say writes one of Cordon's messages, which quote paths and files that are not trusted.
func Say(w io.Writer, message string) { SayWith(w, message, "\n") }

// SayWith is Say with another line end.
func SayWith(w io.Writer, message, end string) {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(message, "\t", "  ")), "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	fmt.Fprint(w, "cordon: "+strings.Join(lines, end)+end)
}

// Table lines up rows of untrusted text.
type Table struct{ *tabwriter.Writer }

// NewTable returns a table that Flush writes to w.
func NewTable(w io.Writer) Table { return Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a row.
func (t Table) Row(cells ...string) {
	for i, cell := range cells {
		cells[i] = Clean(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}
