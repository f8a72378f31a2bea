//go:build unix

package approval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
)

// Program returns the answerer that runs the program at path for each question.
// It starts in /, and searches no folder beneath workspace, where a command
// could have put what it would then run.
func Program(path, workspace string, env environ.Env) Answerer {
	return Answerer{Name: "program " + path, Ask: func(ctx context.Context, q Question) (Answer, error) {
		input, err := json.Marshal(q)
		if err != nil {
			return Deny, err
		}
		var output shortOutput
		cmd := exec.CommandContext(ctx, path)
		cmd.Dir, cmd.Env = "/", env.Outside(workspace).With("PWD=/")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &output, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = 200 * time.Millisecond
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return Deny, err
		}
		return Answer(output), nil
	}}
}

// shortOutput takes no more than an answer could need.
type shortOutput []byte

func (o *shortOutput) Write(data []byte) (int, error) {
	if *o = append(*o, data...); len(*o) > 256 {
		return 0, errors.New("the answer is not once, always or deny")
	}
	return len(data), nil
}
