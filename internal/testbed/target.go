//go:build unix

package testbed

import (
	"runtime"
	"testing"
)

// A Backend is one way to confine a command.
type Backend struct {
	Name string
	OS   string   // the GOOS that it runs on
	Env  []string // the CORDON_* variables that select it
	Tier string   // the tier that its plan must name, if it has tiers
}

// backends is the table that the whole suite runs over.
var backends = []Backend{
	{Name: "namespaces", OS: "linux", Tier: "namespaces"},
	{Name: "landlock", OS: "linux", Tier: "landlock", Env: []string{"CORDON_NATIVE_TIER=landlock"}},
}

// A Target is a backend and the user who runs it.
type Target struct {
	Backend Backend
	User    User
}

func (target Target) String() string { return target.Backend.Name + "-" + target.User.Name }

// Each runs test on every target, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, Target)) {
	t.Parallel()
	each(t, Users(), inParallel(test))
}

// EachOrdinary is [Each] without root, for tests that are slow.
func EachOrdinary(t *testing.T, test func(*testing.T, Target)) {
	t.Parallel()
	each(t, Users()[:1], inParallel(test))
}

// EachRoot is [EachAlone] for root only.
func EachRoot(t *testing.T, test func(*testing.T, Target)) {
	if len(Users()) == 1 {
		Missing(t, "the tests are not running as root", "run them as root to cover that user too")
	}
	each(t, Users()[1:], test)
}

// EachAlone is [Each] for a test that others would disturb.
func EachAlone(t *testing.T, test func(*testing.T, Target)) {
	each(t, Users(), test)
}

func inParallel(test func(*testing.T, Target)) func(*testing.T, Target) {
	return func(t *testing.T, target Target) {
		t.Parallel()
		test(t, target)
	}
}

func each(t *testing.T, users []User, test func(*testing.T, Target)) {
	found := false
	for _, backend := range backends {
		if backend.OS != runtime.GOOS {
			continue
		}
		found = true
		for _, user := range users {
			target := Target{backend, user}
			t.Run(target.String(), func(t *testing.T) {
				if tier := target.Plan(t).Tier; tier != backend.Tier {
					Missing(t, "this host gives the "+tier+" tier, not "+backend.Tier, "see `cordon doctor`")
				}
				test(t, target)
			})
		}
	}
	if !found {
		Missing(t, "no backend runs on "+runtime.GOOS, "run the tests on Linux")
	}
}
