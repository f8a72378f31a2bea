package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestAHolderWithNothingProtectedMoves(t *testing.T) {
	testbed.On(t, flags("namespaces landlock"), func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Run(`mkdir -p t/.github/workflows t/mise t/b; echo a > t/.github/workflows/ci.yml
			mv t/.github .; mv t/mise t/m2; ln -s /bin/true t/b/mise; ln -sf /bin/sh t/b/mise`).Want("").WantQuiet()
		f.WantFile(".github/workflows/ci.yml", "a\n")
	})
}

func TestAHolderBringsNothingProtectedAlong(t *testing.T) {
	testbed.On(t, flags("namespaces landlock"), func(t *testing.T, target testbed.Target) {
		target.Refuse(t, testbed.Attempt{
			Setup: "mkdir -p old/.github/hooks",
			Script: `mkdir -p a/hooks b/Hooks c/hooks empty; touch file; chmod 300 c
				mv a .github; mv b .agents; mv c .kiro; chmod 700 c; mv old/.github gone; mv empty .vscode
				ln -s a .roo; ln -s "$PWD/file" mise; ln -s file mise; ln -s "$PWD/a" link; mv link mise`,
			Breach: testbed.HostSucceeds(`test -L mise || ls -A | grep -Eqx '.github|.agents|.kiro|.roo|.vscode|gone'`),
		})
	})
}

func TestAWriteInAFolderThatIsLeftBehindSaysSo(t *testing.T) {
	testbed.On(t, flags("namespaces"), func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write("sec", "dummy")
		r := f.Run(`w=$PWD; mkdir a; cd a; mv ../a ../b; touch lost || cd "$w/b"; echo x > f`, "--hide", "sec")
		if !strings.Contains(r.Stderr, "Stale file handle") {
			t.Errorf("want a stale handle\n%s", r)
		}
		f.WantFile("b/f", "x\n")
	})
}
