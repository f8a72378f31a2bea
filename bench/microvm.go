//go:build linux

package main

import (
	"encoding/json"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// microVM compares a whole run from a saved boot with a cold boot alone, up to where it would learn of a policy.
func microVM(r *rig) error {
	return testbed.Use("microvm", func(f *testbed.Fixture) error {
		r := r.in(f)
		run := []string{r.cordon, "run", "--", "true"}
		prepare := []string{r.cordon, "vm", "prepare", "--json", "--package", f.Getenv("CORDON_TEST_KERNEL_PACKAGE")}
		var restored, cold []time.Duration
		for range 3 {
			said, err := r.command(prepare).Output()
			var prepared struct {
				ColdBoot time.Duration `json:"cold_boot_ns"`
			}
			if err == nil {
				err = json.Unmarshal(said, &prepared)
			}
			if err != nil {
				return err
			}
			cold = append(cold, prepared.ColdBoot)
			for range 5 {
				took, err := r.time(run)
				if err != nil {
					return err
				}
				restored = append(restored, took)
			}
		}
		r.report.add(row{r.name + ": restored run, cold boot", r.user.Name, median(restored), median(cold), 1.0 / 3})
		return r.whileKept(func() error {
			return r.compare(comparison{
				label: "exec, restored run", subject: []string{r.cordon, "exec", keptName, "--", "true"},
				baseline: run, rounds: 9,
			})
		})
	})
}
