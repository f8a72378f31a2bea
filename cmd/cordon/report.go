//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/hint"
)

// summaryLines bounds the summary. The report has the rest.
const summaryLines = 8

// printSummary lists denials on stderr, a line for each fix.
func printSummary(denials []cordon.Denial) {
	if len(denials) == 0 {
		return
	}
	type group struct {
		cordon.Denial
		more int
	}
	var groups []group
	for _, denial := range denials {
		if i := slices.IndexFunc(groups, func(g group) bool { return g.Op == denial.Op && advice(g.Denial) == advice(denial) }); i >= 0 {
			groups[i].more++
		} else if len(groups) <= summaryLines {
			groups = append(groups, group{Denial: denial})
		}
	}
	if len(denials) == 1 {
		say("blocked 1 thing")
	} else {
		say("blocked " + strconv.Itoa(len(denials)) + " things")
	}
	t := newTable(os.Stderr)
	for _, g := range groups[:min(len(groups), summaryLines)] {
		if g.more > 0 {
			g.Target += fmt.Sprintf(" and %d more", g.more)
		}
		t.row("  "+g.Op, g.Target, "by "+g.Process, advice(g.Denial))
	}
	_ = t.Flush()
	if len(groups) > summaryLines {
		fmt.Fprintln(os.Stderr, "  and others; --report FILE lists them all")
	}
}

func advice(denial cordon.Denial) string {
	if denial.Fix == "" {
		return "rule: " + denial.Rule
	}
	return "hint: " + denial.Fix
}

// reportFile is where --report goes. Its folder is opened before the command
// runs, so that a link which the command plants cannot move it.
type reportFile struct {
	folder *os.Root
	name   string
	// stream is set instead for a pipe or a device.
	stream *os.File
}

func openReport(path string) (*reportFile, error) {
	f := &reportFile{name: filepath.Base(path)}
	info, err := os.Stat(path)
	switch dir := filepath.Dir(path); {
	case err == nil && (!info.Mode().IsRegular() || dir == "/dev" || dir == "/dev/fd"):
		f.stream, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		if f.folder, err = os.OpenRoot(dir); err == nil {
			err = unix.Access(dir, unix.W_OK)
		}
	}
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("--report %s: %w", path, err), "name a file in a folder that you can write")
	}
	return f, nil
}

func (f *reportFile) write(report cordon.Report) error {
	file := f.stream
	if file == nil {
		defer f.folder.Close()
		// Whatever is there now, a link included, is replaced rather than written.
		_ = f.folder.Remove(f.name)
		var err error
		if file, err = f.folder.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err != nil {
			return fmt.Errorf("writing the report: %w", err)
		}
	}
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(report), file.Close())
}
