package landlock

import (
	"errors"
	"os"
	"strconv"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// A ruleset cannot grow, and a folder that holds a secret is allowed entry by
// entry, so what is made in it later could never be read. But a rule follows
// its inode. Blanks are empty files and folders with rules of their own, which
// the deputy moves into place when a command makes something there.
const blanksOfEachKind = 12

// BlankNames lists the blanks of one kind.
func BlankNames(folders bool) []string {
	names := make([]string, blanksOfEachKind)
	for i := range names {
		names[i] = strconv.FormatBool(folders) + strconv.Itoa(i)
	}
	return names
}

// MakeBlanks makes a folder of blanks.
func MakeBlanks(folder string) error {
	err := os.MkdirAll(folder, 0o700)
	for _, name := range BlankNames(true) {
		err = errors.Join(err, os.Mkdir(paths.Child(folder, name), 0o700))
	}
	for _, name := range BlankNames(false) {
		err = errors.Join(err, os.WriteFile(paths.Child(folder, name), nil, 0o600))
	}
	return err
}

// AllowBlanks lets the blanks in folder be read, wherever they end up.
func (r *Ruleset) AllowBlanks(folder string) (err error) {
	for _, name := range append(BlankNames(true), BlankNames(false)...) {
		err = errors.Join(err, r.allowPath(paths.Child(folder, name), readFile|listFolder))
	}
	return err
}
