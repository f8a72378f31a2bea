//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// kube measures what one pod costs the caller, from which the limits of a fleet follow.
func kube(r *rig) error {
	return testbed.Use("kube", func(f *testbed.Fixture) error {
		r := r.in(f)
		show := func(label, figure string) {
			fmt.Fprintf(r.report.out, columns, r.name+": "+label, r.user.Name, figure, "", "", "none")
		}
		const jobs = 20
		f.Write("$OTHER/jobs", strings.Repeat(`{"command": ["true"]}`+"\n", jobs))
		batch := r.command([]string{r.cordon, "batch", "--parallel", "10", "--output", f.Other, f.Other + "/jobs"})
		began := time.Now()
		if said, err := batch.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, said)
		}
		show(fmt.Sprint(jobs, " pods, 10 at a time"), millis(time.Since(began)))
		show("caller's CPU for each", millis((batch.ProcessState.UserTime()+batch.ProcessState.SystemTime())/jobs))

		return r.whileKept(func() error {
			if err := r.compare(comparison{
				label: "exec, a whole run", subject: []string{r.cordon, "exec", keptName, "--", "true"},
				baseline: []string{r.cordon, "run", "--", "true"},
				rounds:   7, warmUps: 1,
			}); err != nil {
				return err
			}
			time.Sleep(settling)
			resident, proportional, err := r.memoryOf(keptName)
			show("caller's memory for each", fmt.Sprintf("%.1f MB", float64(resident)/1e6))
			show("the same, shared pages once", fmt.Sprintf("%.1f MB", float64(proportional)/1e6))
			return err
		})
	})
}
