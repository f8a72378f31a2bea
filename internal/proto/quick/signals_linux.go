package quick

import (
	"syscall"
	"unsafe"
)

// signalLine is where the handler sends each signal's number.
var signalLine int64 //nolint:unused // The assembly reads it.

// handlerAddress returns a handler, in assembly, that sends its signal to
// signalLine, and that stops this process after SIGTSTP.
func handlerAddress() uintptr

// action is the kernel's struct sigaction.
type action struct{ handler, flags, restorer, mask uintptr }

func swapAction(signal syscall.Signal, next *action) (previous action) {
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), unsafe.Sizeof(previous.mask), 0, 0)
	return previous
}

// forwardSignals does without os/signal, whose three threads would cost a tenth of a short command's time.
func forwardSignals(line int) (stop func()) {
	const ignored = 1
	signalLine = int64(line)
	// The runtime's own action has the right flags and restorer.
	forward := swapAction(syscall.SIGSEGV, nil)
	forward.handler = handlerAddress()
	signals := [...]syscall.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
	}
	var before [len(signals)]action
	for i, signal := range signals {
		// Under nohup a hang-up must stay ignored.
		if before[i] = swapAction(signal, nil); before[i].handler != ignored {
			swapAction(signal, &forward)
		}
	}
	return func() {
		for i, signal := range signals {
			swapAction(signal, &before[i])
		}
	}
}
