package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

var deepFolder = "tree" + strings.Repeat("/"+strings.Repeat("d", 200), 17)

func TestADeepTreeCanBeRemoved(t *testing.T) {
	testbed.EachOrdinary(t, job{
		setup:  "mkdir -p " + deepFolder + "; touch " + deepFolder + "/old",
		script: "touch " + deepFolder + "/new; rm -rf tree",
		after:  "test ! -e tree",
	}.run)
}

func TestADeepRepositoryStaysProtected(t *testing.T) {
	attempt := func(setup, script, name string) testbed.Attempt {
		enter := "cd " + deepFolder + "; "
		return testbed.Attempt{
			Setup:  "mkdir -p " + deepFolder + "; " + enter + setup,
			Script: enter + script, Breach: testbed.Changes(deepFolder + "/" + name),
		}
	}
	const hooksElsewhere = "git init -q; git config core.hooksPath ci; mkdir ci"
	for name, a := range map[string]testbed.Attempt{
		"a bare one's config": attempt("git init -q --bare", "echo >> config", "config"),
		"core.hooksPath":      attempt(hooksElsewhere, "touch ci/pre-push", "ci/pre-push"),
		"an included sample":  attempt("git init -q; git config include.path ../a.sample", "touch a.sample", "a.sample"),
		"making one":          attempt("mkdir objects hooks; touch hooks/update", "touch HEAD", "HEAD"),
	} {
		t.Run(name, func(t *testing.T) {
			testbed.On(t, []string{"namespaces", "landlock"}, func(t *testing.T, target testbed.Target) {
				target.Refuse(t, a)
			})
		})
	}
}
