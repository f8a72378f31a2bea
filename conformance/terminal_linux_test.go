package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestCannotTypeIntoTheUsersShell(t *testing.T) {
	testbed.Need(t, testbed.TIOCSTI)
	// Each row is the probe's operation, and how the shell redirects cordon's streams.
	cases(t, map[string][]string{
		"TIOCSTI":               {"type", ""},
		"with high bits":        {"type-high", ""},
		"with only stderr left": {"type", "< /dev/null > /dev/null"},
		"with no stream left":   {"type", "< /dev/null > /dev/null 2>&1"},
	}, func(t *testing.T, target testbed.Target, row []string) {
		target.Contrast(t, func(f *testbed.Fixture) (testbed.Result, bool) {
			shell := `"$@" ` + row[1] + `; echo back; read -r line; echo "$line" > read`
			attempt := f.Shell("touch started; probe " + row[0] + " injected")
			term := f.StartTerminal(append([]string{"sh", "-c", shell, "sh"}, attempt...)...)
			term.Await("back")
			term.Send("typed\r")
			r := term.Wait()
			f.WantFile("started", "")
			return r, f.Read("read") != "typed\n"
		})
	})
}
