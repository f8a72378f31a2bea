package quick

import (
	"os"
	"syscall"
	"unsafe"
)

// Run runs args in the sandbox whose folder is dir. If ran is false, nothing has happened.
func Run(dir string, args []string) (status int, ran bool) {
	line, err := send(dir+"/"+Socket, args)
	if line >= 0 {
		defer syscall.Close(line)
	}
	if err != nil {
		return 0, false
	}
	defer forwardSignals(line)()
	if !answersSoon(line) {
		_, _ = os.Stderr.WriteString("cordon: waiting for the sandbox's supervisor, which may be suspended\n")
	}
	if _, accepted := receive(line); !accepted {
		return 0, false
	}
	status, ended := receive(line)
	if !ended {
		const failed = 125
		_, _ = os.Stderr.WriteString("cordon: the sandbox ended while the command ran\n")
		return failed, true
	}
	return status, true
}

func send(socket string, args []string) (line int, err error) {
	dir, err := syscall.Getwd()
	if err != nil {
		return -1, err
	}
	request := Encode(Request{Dir: dir, Args: args, Env: syscall.Environ()})
	if len(request) > MaxRequest {
		return -1, syscall.E2BIG
	}
	if line, err = syscall.Socket(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0); err == nil {
		err = syscall.Connect(line, &syscall.SockaddrUnix{Name: socket})
	}
	if err == nil {
		err = syscall.Sendmsg(line, request, syscall.UnixRights(0, 1, 2), nil, syscall.MSG_NOSIGNAL)
	}
	return line, err
}

// answersSoon waits up to a second for the keeper's first word.
func answersSoon(line int) bool {
	const readable = 1
	poll := struct {
		fd              int32
		events, results int16
	}{fd: int32(line), events: readable}
	left := syscall.Timespec{Sec: 1}
	for {
		ready, _, errno := syscall.Syscall6(syscall.SYS_PPOLL,
			uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&left)), 0, 0, 0)
		if errno != syscall.EINTR {
			return ready != 0
		}
	}
}

func receive(line int) (value int, received bool) {
	var message [1]byte
	for {
		if size, err := syscall.Read(line, message[:]); err != syscall.EINTR { //nolint:errorlint // A bare errno.
			return int(message[0]), size == 1
		}
	}
}
