//go:build unix

// Package batch reads a list of jobs from JSON Lines, and runs each on a stage of its own.
package batch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
)

// Job is one command of a batch.
type Job struct {
	// Name is its sandbox's. The default is job-1 for the first, and so on.
	Name string
	Args []string
	// Env and Timeout are like the options of those names, and win over them.
	Env     []string
	Timeout time.Duration
}

const (
	maxFile = 64 << 20
	example = `write one job a line, like {"name": "lint", "command": ["make", "lint"], "env": {"CI": "1"}, "timeout": "5m"}`
)

// Read returns the jobs, or names every bad line. source is what messages call the file.
func Read(file io.Reader, source string) ([]Job, error) {
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	switch {
	case err != nil:
		return nil, hint.Wrap(err, "name a file of jobs, or - for standard input")
	case len(content) > maxFile:
		return nil, hint.Wrap(fmt.Errorf("%s is larger than %d MiB", source, maxFile>>20), "split it")
	case bytes.IndexByte(content, 0) >= 0:
		return nil, hint.Wrap(fmt.Errorf("%s is not UTF-8 text; it may be UTF-16", source), "save it as UTF-8")
	}
	var jobs []Job
	var faults []error
	names := Names{}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))
	for i, line := range strings.Split(text, "\n") {
		// Files that were joined have a mark at the start of each.
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
			continue
		}
		job, err := parseJob(line)
		if err == nil {
			err = names.Admit(&job, len(jobs))
		}
		if jobs = append(jobs, job); err != nil {
			faults = append(faults, fmt.Errorf("%s:%d: %w", source, i+1, err))
		}
	}
	if len(jobs) == 0 {
		faults = append(faults, fmt.Errorf("%s has no job", source))
	}
	if len(faults) > 0 {
		return nil, hint.Wrap(errors.Join(faults...), example)
	}
	return jobs, nil
}

// Names has those that a batch's jobs have so far, in lower case as some file systems see them.
type Names map[string]bool

// Admit checks the job at index, and names it if need be.
func (n Names) Admit(job *Job, index int) error {
	if job.Name == "" {
		job.Name = "job-" + strconv.Itoa(index+1)
	}
	folded := strings.ToLower(job.Name)
	_, err := kept.HomeOf(state.Host{}, job.Name)
	switch bad, _ := errors.AsType[*hint.Error](err); {
	case bad != nil:
		return fmt.Errorf("%w: %s", bad.Cause, bad.Fix)
	case n[folded]:
		return fmt.Errorf("an earlier job is named %q too", job.Name)
	case len(job.Args) == 0 || job.Args[0] == "":
		return errors.New("there is no command")
	case slices.ContainsFunc(slices.Concat(job.Args, job.Env), func(text string) bool { return strings.Contains(text, "\x00") }):
		return errors.New("no command or variable can hold a NUL")
	}
	n[folded] = true
	return nil
}

func parseJob(line string) (job Job, err error) {
	if !utf8.ValidString(line) {
		return job, errors.New("the line is not UTF-8")
	}
	if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
		return job, fmt.Errorf("the line is not JSON: %w", err)
	}
	seen := map[string]bool{}
	err = eachMember([]byte(line), "a job", func(key string, value json.RawMessage) error {
		if key = strings.ToLower(strings.TrimSpace(key)); seen[key] {
			return fmt.Errorf("%q is given twice", key)
		}
		seen[key] = true
		return job.set(key, value)
	})
	return job, err
}

// eachMember goes through valid JSON in order. A map would hide a key that is there twice.
func eachMember(object []byte, what string, visit func(key string, value json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return errors.New(what + " must be a JSON object")
	}
	for decoder.More() {
		var value json.RawMessage
		token, err := decoder.Token()
		key, _ := token.(string)
		if err = errors.Join(err, decoder.Decode(&value)); err == nil {
			err = visit(key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
