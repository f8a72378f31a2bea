package deputy

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// execute serves execve, whose path is argument pathArg. A program that was
// granted after Landlock's ruleset was fixed can never be run from its own
// place, so the call is turned to a copy in the private temp folder.
func (c *call) execute(l location, flags, pathArg int) action {
	return func() error {
		e, err := c.readable(l, flags&unix.AT_SYMLINK_NOFOLLOW == 0, false)
		if err != nil {
			return err
		}
		if c.hasMounts() || c.wall.MayRead(e.target()).Allowed() || !e.is(unix.S_IFREG) || e.stat.Mode&0o111 == 0 {
			return errKernel
		}
		twin, err := c.copyToTemp(e)
		if err != nil {
			return errKernel
		}
		return c.restartWith(pathArg, twin)
	}
}

func (c *call) copyToTemp(e *entry) (string, error) {
	fd, err := linux.Open(e.dir, e.name, unix.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	source := os.NewFile(uintptr(fd), e.name)
	defer source.Close()
	// The command can write there too, so nothing is followed or reused.
	temp, err := os.OpenRoot(c.setup.Temp)
	if err != nil {
		return "", err
	}
	defer temp.Close()
	folder := ".granted-" + time.Now().Format("150405.000000000")
	if err := temp.Mkdir(folder, 0o700); err != nil {
		return "", err
	}
	twin, err := temp.OpenFile(filepath.Join(folder, e.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	defer twin.Close()
	_, err = io.Copy(twin, source)
	return filepath.Join(c.setup.Temp, folder, e.name), err
}

// restartWith has the caller make its call again with another string in an
// argument. It is traced just long enough to change the register.
func (c *call) restartWith(arg int, text string) error {
	// The kernel restarts a call that ends in this, on the way back from a stop.
	const restartAlways = unix.Errno(513)
	thread := int(c.Thread)
	if unix.PtraceSeize(thread) != nil {
		return errKernel
	}
	defer func() { _ = unix.PtraceDetach(thread) }()
	if unix.PtraceInterrupt(thread) != nil || c.listener.Return(c.ID, 0, restartAlways) != nil {
		return errKernel
	}
	var registers unix.PtraceRegs
	// The reaper takes the notice of the stop, so this asks until it has come.
	for began := time.Now(); unix.PtraceGetRegs(thread, &registers) != nil; time.Sleep(100 * time.Microsecond) {
		if time.Since(began) > time.Second {
			return errKernel
		}
	}
	// Below the stack pointer and its red zone, nothing is in use.
	const redZone = 256
	address := (stackPointer(&registers) - redZone - uint64(len(text)+1)) &^ 15
	if c.traced = true; c.transfer(true, address, append([]byte(text), 0)) != nil {
		// Left as it is, the call would come back for ever.
		address = 0
	}
	*argument(&registers, arg) = address
	_ = unix.PtraceSetRegs(thread, &registers)
	return errKernel
}
