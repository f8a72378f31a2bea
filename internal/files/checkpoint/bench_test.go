//go:build unix

package checkpoint

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// BenchmarkTenChanges compares Take and Rewind with git status on the same tree.
func BenchmarkTenChanges(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := newFixture(b)
			name := func(i int) string { return fmt.Sprintf("workspace/package%d/module%d/file%d.go", i/1000, i/20, i) }
			for i := range files {
				f.write(name(i), name(i))
			}
			git := func(args ...string) {
				cmd := exec.Command("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0", "-c", "core.bigFileThreshold=1"}, args...)...)
				cmd.Dir, cmd.Env = f.Roots["workspace"], append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
				must(b, cmd.Run())
			}
			git("init")
			git("add", ".")
			git("commit", "-qm", "all")
			git("repack", "-adq")
			f.take("")
			git("status")
			round := 0
			measure := func(what string, action func()) {
				b.Run(what, func(b *testing.B) {
					for b.Loop() {
						b.StopTimer()
						round++
						for i := range 10 {
							f.write(name(i*files/10), fmt.Sprint(round, i))
						}
						b.StartTimer()
						action()
					}
				})
			}
			measure("git-status", func() { git("status") })
			measure("take", func() { f.take("") })
			measure("rewind", func() { f.rewind("") })
		})
	}
}
