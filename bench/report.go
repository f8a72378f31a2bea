//go:build linux

package main

import (
	"fmt"
	"io"
	"time"
)

// A row is the outcome of one comparison.
type row struct {
	label, user       string
	subject, baseline time.Duration
	target            float64
}

// A report prints rows as they come, and counts the missed targets.
type report struct {
	out    io.Writer
	missed int
}

const columns = "%-42s %-5s %10s %10s %6s  %s\n"

func newReport(out io.Writer) *report {
	fmt.Fprintf(out, columns, "case", "as", "cordon", "baseline", "ratio", "target")
	return &report{out: out}
}

func (r *report) add(row row) {
	ratio := float64(row.subject) / float64(row.baseline)
	outcome := fmt.Sprintf("%.2f met", row.target)
	switch {
	case row.target == 0:
		outcome = "none"
	case ratio > row.target:
		outcome = fmt.Sprintf("%.2f MISSED", row.target)
		r.missed++
	}
	fmt.Fprintf(r.out, columns, row.label, row.user, millis(row.subject), millis(row.baseline),
		fmt.Sprintf("%.2f", ratio), outcome)
}

// addBounded is add for a figure whose target is a limit, not a ratio. format prints one figure.
func (r *report) addBounded(label, user, format string, subject, baseline, limit float64) {
	outcome := "met"
	if subject > limit {
		outcome = "MISSED"
		r.missed++
	}
	show := func(figure float64) string { return fmt.Sprintf(format, figure) }
	fmt.Fprintf(r.out, columns, label, user, show(subject), show(baseline), "", show(limit)+" "+outcome)
}

func (r *report) verdict() error {
	if r.missed > 0 {
		return fmt.Errorf("targets missed: %d", r.missed)
	}
	return nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
