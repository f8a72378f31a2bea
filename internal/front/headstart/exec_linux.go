package headstart

import (
	"os"
	"syscall"
	"unsafe"

	"github.com/cordon-sandbox/cordon/internal/proto/quick"
)

// execQuickly ends the process, unless the command has to take the long way.
func execQuickly(args []string) {
	if len(args) < 5 || args[3] != "--" || !isName(args[2]) || os.Getenv("CORDON_SANDBOX") != "" || hasTerminal() {
		return
	}
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		state = os.Getenv("HOME") + "/.local/state"
	}
	if state[0] != '/' || !isPrivate(state+"/cordon") {
		return
	}
	if status, ran := quick.Run(state+"/cordon/sandboxes/"+args[2], args[4:]); ran {
		os.Exit(status)
	}
}

// isPrivate leaves a folder that others could have put a socket in to the long way, which judges it.
func isPrivate(folder string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(folder, &stat) == nil && int(stat.Uid) == os.Geteuid() && stat.Mode&0o077 == 0
}

func isName(text string) bool {
	for _, c := range []byte(text) {
		if c == '/' {
			return false
		}
	}
	return text != "" && text[0] != '.' && text[0] != '-'
}

func hasTerminal() bool {
	for fd := range uintptr(3) {
		var modes syscall.Termios
		_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, fd, syscall.TCGETS, uintptr(unsafe.Pointer(&modes)))
		if errno == 0 {
			return true
		}
	}
	return false
}
