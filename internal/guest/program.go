//go:build unix

package guest

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// execError is a command that the sandbox is ready for, but that cannot run.
type execError struct {
	name  string
	cause error
}

func (e *execError) Error() string {
	if errors.Is(e.cause, unix.ENOENT) {
		return strconv.Quote(e.name) + ": command not found"
	}
	return strconv.Quote(e.name) + ": " + e.cause.Error()
}

func (e *execError) status() int {
	if errors.Is(e.cause, unix.ENOENT) {
		return wire.StatusNotFound
	}
	return wire.StatusNotExecutable
}

// findProgram searches the command's PATH, as the calling thread sees it.
func findProgram(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, "PATH="); found {
			search = value
		}
	}
	cause := unix.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		var stat unix.Stat_t
		if path := folder + "/" + name; unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			if stat.Mode&0o111 != 0 {
				return path, nil
			}
			cause = unix.EACCES
		}
	}
	return "", &execError{name, cause}
}

// startProgram gives a script that has no #! line to the shell, as execvp does.
func startProgram(path string, args []string, start func(path string, args []string) (int, error)) (int, error) {
	pid, err := start(path, args)
	if errors.Is(err, unix.ENOEXEC) {
		pid, err = start("/bin/sh", slices.Concat([]string{"/bin/sh", path}, args[1:]))
	}
	if err != nil {
		return 0, &execError{args[0], err}
	}
	return pid, nil
}
