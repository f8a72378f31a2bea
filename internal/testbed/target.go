//go:build unix

package testbed

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A Backend is one way to confine a command.
type Backend struct {
	Name string
	OS   string   // the GOOS that it runs on
	Env  []string // the CORDON_* variables that select it
	Tier string   // the tier that its plan must name, if it has tiers
	// Engine is set where another program starts the sandbox. That is slow, so
	// only the [Everywhere] tests run there, unless CORDON_TEST_DEPTH=full.
	Engine *Engine
}

// backends is the table that the whole suite runs over.
func backends() []Backend {
	return []Backend{
		{Name: "namespaces", OS: "linux", Tier: "namespaces"},
		{Name: "landlock", OS: "linux", Tier: "landlock", Env: []string{"CORDON_NATIVE_TIER=landlock"}},

		seatbeltRow(),

		dockerRow(),
		podmanRow(),
		gvisorRow(),

		lxcRow(),

		microvmRow(),

		kubeRow(),
	}
}

// A Target is a backend and the user who runs it.
type Target struct {
	Backend Backend
	User    User
}

func (target Target) String() string { return target.Backend.Name + "-" + target.User.Name }

func (target Target) isOrdinary() bool { return target.User == Users()[0] }

// IsAtFullDepth reports whether the whole suite runs on the target.
func (target Target) IsAtFullDepth() bool {
	return target.Backend.Engine == nil || os.Getenv("CORDON_TEST_DEPTH") == "full"
}

func (target Target) isReachedEverywhere() bool { return target.IsAtFullDepth() || target.isOrdinary() }

func (target Target) isReachedWidely() bool {
	return target.IsAtFullDepth() || target.isOrdinary() && !target.Backend.Engine.Costly
}

// Each runs test on every target that is at full depth, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, Target)) {
	inParallel(t, Target.IsAtFullDepth, test)
}

// EachOrdinary is [Each] without root, for tests that are slow.
func EachOrdinary(t *testing.T, test func(*testing.T, Target)) {
	inParallel(t, func(target Target) bool { return target.IsAtFullDepth() && target.isOrdinary() }, test)
}

// Everywhere is [Each], and runs test under every engine too, as the ordinary
// user. A start there costs a second or two, so such a test makes few.
func Everywhere(t *testing.T, test func(*testing.T, Target)) {
	inParallel(t, Target.isReachedEverywhere, test)
}

// Widely is [Everywhere], less the costly engines unless they are at full depth.
func Widely(t *testing.T, test func(*testing.T, Target)) {
	inParallel(t, Target.isReachedWidely, test)
}

// EverywhereWithRoot is [Everywhere] with root under the engines too.
func EverywhereWithRoot(t *testing.T, test func(*testing.T, Target)) {
	inParallel(t, func(Target) bool { return true }, test)
}

// On runs, as the ordinary user, a test of what only the named backends have.
func On(t *testing.T, names []string, test func(*testing.T, Target)) {
	inParallel(t, func(target Target) bool {
		return slices.Contains(names, target.Backend.Name) && target.isOrdinary()
	}, test)
}

// OnWithRoot is [On] with root too.
func OnWithRoot(t *testing.T, names []string, test func(*testing.T, Target)) {
	inParallel(t, func(target Target) bool { return slices.Contains(names, target.Backend.Name) }, test)
}

// EachRoot is [EachAlone] for root only.
func EachRoot(t *testing.T, test func(*testing.T, Target)) {
	if len(Users()) == 1 {
		Missing(t, "the tests are not running as root", "run them as root to cover that user too")
	}
	each(t, func(target Target) bool { return target.IsAtFullDepth() && !target.isOrdinary() }, test)
}

// EachAlone is [Each] for a test that others would disturb.
func EachAlone(t *testing.T, test func(*testing.T, Target)) {
	each(t, Target.IsAtFullDepth, test)
}

// WidelyAlone is [Widely] for a test that others would disturb.
func WidelyAlone(t *testing.T, test func(*testing.T, Target)) {
	each(t, Target.isReachedWidely, test)
}

func inParallel(t *testing.T, wanted func(Target) bool, test func(*testing.T, Target)) {
	t.Parallel()
	each(t, wanted, func(t *testing.T, target Target) {
		t.Parallel()
		test(t, target)
	})
}

func each(t *testing.T, wanted func(Target) bool, test func(*testing.T, Target)) {
	for _, backend := range chosenBackends(t) {
		for _, user := range Users() {
			target := Target{backend, user}
			if wanted(target) && (backend.Engine == nil || !backend.Engine.OrdinaryOnly || target.isOrdinary()) {
				t.Run(target.String(), func(t *testing.T) {
					if tier := target.Plan(t).Tier; backend.Tier != "" && tier != backend.Tier {
						Missing(t, "this host gives the "+tier+" tier, not "+backend.Tier, "see `cordon doctor`")
					}
					test(t, target)
				})
			}
		}
	}
}

// chosenBackends is this system's part of the table, narrowed by CORDON_TEST_BACKENDS.
func chosenBackends(t *testing.T) []Backend {
	names := strings.FieldsFunc(strings.ToLower(os.Getenv("CORDON_TEST_BACKENDS")), func(r rune) bool {
		return r == ',' || r == ' '
	})
	for _, name := range names {
		if !slices.ContainsFunc(backends(), func(b Backend) bool { return b.Name == name }) {
			t.Fatalf("CORDON_TEST_BACKENDS: the table has no %q", name)
		}
	}
	chosen := slices.DeleteFunc(backends(), func(b Backend) bool {
		return b.OS != runtime.GOOS || len(names) > 0 && !slices.Contains(names, b.Name)
	})
	if len(chosen) == 0 {
		Missing(t, "no backend runs on "+runtime.GOOS, "run the tests on Linux")
	}
	return chosen
}
