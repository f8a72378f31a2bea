//go:build unix

package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"
)

// BenchmarkColdStart reports the median cost, in a fresh process, of what each
// sandbox start pays, beside that of encoding/json for the same records.
func BenchmarkColdStart(b *testing.B) {
	for _, mode := range []string{"cold-append", "cold-json"} {
		b.Run(mode, func(b *testing.B) {
			dir := b.TempDir()
			var times []int
			for b.Loop() {
				cmd := exec.Command(os.Args[0], mode)
				cmd.Env = append(os.Environ(), "AUDIT_TEST_DIR="+dir)
				out, err := cmd.Output()
				must(b, err)
				n, err := strconv.Atoi(string(out))
				must(b, err)
				times = append(times, n)
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "ns/op")
		})
	}
}

func coldStart(dir, mode string) (err error) {
	records := []Record{
		{Kind: KindRun, Sandbox: "a1b2c3", Workspace: "/home/ada/project", Command: []string{"go", "test", "./..."}},
		{Kind: KindPolicy, Sandbox: "a1b2c3", Policy: &Policy{Backend: "native", Write: slices.Repeat([]string{"/home/ada/project"}, 8)}},
	}
	began := time.Now()
	defer func() { fmt.Print(time.Since(began).Nanoseconds()) }()
	if mode == "cold-json" {
		_, err = json.Marshal(records)
		return err
	}
	l, err := Open(context.Background(), dir, []string{"some-secret-value"})
	for i := 0; i < len(records) && err == nil; i++ {
		err = l.Append(records[i])
	}
	return err
}
