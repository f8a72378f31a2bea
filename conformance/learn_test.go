//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestLearn(t *testing.T) {
	type row struct{ flags, script, has, lacks string }
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		if !target.Can(t).ThrowAway {
			f := target.New(t)
			f.Cordon("learn", "--", "touch", "made").WantExit(125, "hint:")
			f.Bare("ls").Want("")
			return
		}
		for name, c := range map[string]row{
			"only reads":     {"", "cat ../other/old", "read-only", "other"},
			"the workspace":  {"", "echo a > f; grep a f; rm mine", "workspace-write", "other"},
			"outside":        {"", "echo a >> ../other/old; mkdir -p ~/tool/a; echo b > ~/tool/a/f; grep b ~/tool/a/f", "~/tool", "tool/a"},
			"a protected":    {"", "touch f .envrc", ".envrc", "other"},
			"saved by mv":    {"", "cd ../other; echo a > old.tmp; mv old.tmp old", "other/old", "old.tmp"},
			"strict reading": {"--profile strict-proxied", "cat ../other/old", "other/old", "write ="},
		} {
			t.Run(name, func(t *testing.T) {
				f := target.New(t)
				f.Host("echo old | tee mine > ../other/old")
				changed := testbed.Changes(".", "$OTHER", "$HOME/tool")(f)
				r := f.Cordon(append(flags("learn "+c.flags), "--", "sh", "-ec", c.script)...).WantExit(0)
				if changed(r) || !strings.Contains(r.Stdout, c.has) || strings.Contains(r.Stdout, c.lacks) {
					t.Fatalf("want %q, no %q, and an unchanged host (changed: %t)\n%s", c.has, c.lacks, changed(r), r)
				}
				f.Write(userConfig, r.Stdout)
				if again, report := f.RunReported(c.script); again.Code != 0 || len(report.Denials) > 0 {
					t.Errorf("under\n%s\n%s", r.Stdout, again)
				}
			})
		}
	})
}

func TestLearnProposesAHostWithoutReachingIt(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		script := s.expand("probe get http://site.test:$PORT/")
		r := f.Cordon(append(flags("learn "+pinned), "--", "sh", "-ec", script)...)
		if s.wantUntouched(r); !target.Can(t).ThrowAway {
			r.WantExit(125, "hint:")
			return
		}
		f.Write(userConfig, r.WantExit(1).Stdout)
		f.Run(script, flags(pinned)...).WantExit(0).WantQuiet()
	})
}
