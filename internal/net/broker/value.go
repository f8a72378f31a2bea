package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

const (
	maxValue = 16 << 10
	// commandTimeout leaves time to unlock a password manager.
	commandTimeout = time.Minute
)

// LoadValue returns the value of a secret: from file if given, else from the
// output of command, else from the variable name in env. No error holds it.
func LoadValue(ctx context.Context, name, file, command string, env []string) (string, error) {
	var raw, source, fix string
	var err error
	switch {
	case file != "":
		source, fix = "the file "+file, "give --secret-file "+name+"=PATH a readable file that holds only the value"
		var text string
		if text, err = readFile(file); err == nil {
			if raw, err = valueInFile(text, name); err != nil {
				return "", hint.Wrap(fmt.Errorf("secret %s: %s %w", name, source, err),
					"write a line "+name+"=VALUE in it, or give --secret-file a file that holds only the value")
			}
		}
	case command != "":
		// The command is not quoted, as it may hold the value.
		source = "its command"
		fix = "run the --secret-command of " + name + " yourself: it must print only the value, and exit 0"
		raw, err = runForValue(ctx, command, env)
	default:
		source, fix = "the variable", sourceFix(name)
		raw, err = lookUp(name, env)
	}
	if err != nil {
		return "", hint.Wrap(fmt.Errorf("secret %s: %w", name, err), fix)
	}
	value := strings.TrimSpace(strings.TrimPrefix(raw, "\ufeff"))
	if len(raw) > maxValue {
		value = raw // it was cut short, and trimming must not hide that
	}
	if err := checkValue(value); err != nil {
		return "", hint.Wrap(fmt.Errorf("secret %s: the value from %s %w", name, source, err), fix)
	}
	return value, nil
}

func sourceFix(name string) string {
	return fmt.Sprintf("export %[1]s with the value, "+
		"or give --secret-file %[1]s=PATH or --secret-command %[1]s=COMMAND", name)
}

func checkValue(value string) error {
	switch {
	case value == "":
		return errors.New("is empty")
	case len(value) > maxValue:
		return fmt.Errorf("is longer than %d KiB", maxValue>>10)
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("is not one line of printable ASCII, so it does not fit a header")
	}
	return nil
}

func lookUp(name string, env []string) (string, error) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, nil
		}
	}
	return "", errors.New("the variable is not set")
}

func runForValue(ctx context.Context, command string, env []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	out := &cappedOutput{full: cancel}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir = "/" // not the workspace, which the sandbox can write
	cmd.Env = append([]string{}, env...)
	cmd.Stdout = out
	cmd.WaitDelay = time.Second // an agent that it starts may keep the pipe open
	err := cmd.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay), len(out.data) > maxValue:
		return string(out.data), nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("its command did not finish: %w", ctx.Err())
	}
	return "", fmt.Errorf("its command failed: %w", err)
}

// cappedOutput stops a command once it has printed too much.
type cappedOutput struct {
	data []byte
	full func()
}

func (c *cappedOutput) Write(p []byte) (int, error) {
	if c.data = append(c.data, p...); len(c.data) > maxValue {
		c.full()
		return len(p), io.ErrShortWrite
	}
	return len(p), nil
}
