//go:build unix

package cordon

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/quick"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// servesQuickly reports whether a client with no terminal has nothing to lend but its streams.
func (k *keeper) servesQuickly() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	asked := k.allowed.Settings
	return asked.Ask != config.AskTerminal && asked.AskWith == ""
}

var requestBuffers = sync.Pool{New: func() any { return new([quick.MaxRequest]byte) }}

func receiveQuick(line *net.UnixConn) (request quick.Request, streams []*os.File, valid bool) {
	buffer := requestBuffers.Get().(*[quick.MaxRequest]byte)
	defer requestBuffers.Put(buffer)
	control := make([]byte, syscall.CmsgSpace(3*4))
	size, controlSize, _, _, err := line.ReadMsgUnix(buffer[:], control)
	if err != nil {
		return request, nil, false
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			streams = append(streams, os.NewFile(uintptr(fd), "stream"))
		}
	}
	request, valid = quick.Decode(buffer[:size])
	return request, streams, valid && len(streams) == 3
}

// serveQuick does for a quick client all that `cordon exec` would.
func (k *keeper) serveQuick(line *net.UnixConn) {
	request, streams, valid := receiveQuick(line)
	release := func() {
		for _, stream := range streams {
			_ = stream.Close()
		}
	}
	if !valid {
		release()
		return
	}
	_, _ = line.Write([]byte{0})
	say := func(message string) { display.Say(streams[2], message) }
	report, err := k.runQuick(line, request, streams, say)
	if err != nil {
		say(err.Error())
	}
	if report.ExitCode != ExitFailed {
		report.WriteSummary(streams[2])
	}
	release()
	_, _ = line.Write([]byte{byte(report.ExitCode)})
}

func (k *keeper) runQuick(line io.Reader, request quick.Request, streams []*os.File, say func(string)) (Report, error) {
	answerer, timeout, err := (&Cmd{Warn: say}).answerer(k.settings, k.host)
	if err != nil {
		return Report{ExitCode: ExitFailed}, err
	}
	var input io.Reader = streams[0]
	if !k.sandbox.TakesFiles() && !supervisor.IsNull(streams[0]) {
		borrowed, err := supervisor.Borrow(streams[0])
		if err != nil {
			return Report{ExitCode: ExitFailed}, err
		}
		defer borrowed.Close()
		input = borrowed
	}
	v := k.newVisit(kept.Hello{AskTimeout: timeout, Require: k.settings.Require}, answerer, say)
	var result supervisor.Result
	process, err := k.sandbox.Start(supervisor.Command{
		Args: request.Args, Env: request.Env, Dir: paths.Real(request.Dir), Timeout: k.settings.Timeout,
		Stdin: input, Stdout: streams[1], Stderr: streams[2], Detachable: true,
		Prepare: v.prepare, Blocked: v.desk.Blocked, Ended: v.endQuestions,
	})
	if err == nil {
		go passSignals(line, process)
		result, err = process.Wait()
	}
	if cannotRun, found := errors.AsType[*supervisor.ExecError](err); found {
		result.Status = cannotRun.Status
	} else if result.Status != 0 {
		err = nil
	} else if err != nil {
		result.Status = wire.StatusFailed
	}
	if process != nil {
		if failed := v.settle(); failed != nil {
			result.Status, err = wire.StatusFailed, cmp.Or(err, failed)
		}
	}
	outcome := v.end(result.Status)
	for _, warning := range outcome.Warnings {
		say(warning)
	}
	return Report{ExitCode: result.Status, Limit: result.Limit, Denials: outcome.Denials}, err
}

// passSignals also ends a command whose client was killed.
func passSignals(line io.Reader, process *supervisor.Process) {
	defer process.Abort()
	for message := make([]byte, 1); ; {
		if _, err := io.ReadFull(line, message); err != nil {
			return
		}
		process.Relay(syscall.Signal(message[0]))
	}
}
