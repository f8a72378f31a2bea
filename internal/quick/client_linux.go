package quick

import (
	"os"
	"os/signal"
	"syscall"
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
	signals := make(chan os.Signal, 16)
	for _, caught := range []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
	} {
		// Under nohup a hang-up must stay ignored.
		if !signal.Ignored(caught) {
			signal.Notify(signals, caught)
		}
	}
	if _, accepted := receive(line); !accepted {
		signal.Stop(signals)
		return 0, false
	}
	go forward(signals, line)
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

func receive(line int) (value int, received bool) {
	var message [1]byte
	for {
		if size, err := syscall.Read(line, message[:]); err != syscall.EINTR { //nolint:errorlint // A bare errno.
			return int(message[0]), size == 1
		}
	}
}

func forward(signals <-chan os.Signal, line int) {
	for caught := range signals {
		number, _ := caught.(syscall.Signal)
		_ = syscall.Sendto(line, []byte{byte(number)}, syscall.MSG_NOSIGNAL, nil)
		if number == syscall.SIGTSTP {
			_ = syscall.Kill(syscall.Getpid(), syscall.SIGSTOP)
		}
	}
}
