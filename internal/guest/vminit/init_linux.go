package vminit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/link"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// GuestName is the argv[0] of the guest that init starts.
const GuestName = "cordon:machine"

// The guest's descriptors.
const (
	// SessionsFD yields a new stream for each supervisor, as wire.Descriptors under tag 0.
	SessionsFD = 3 + iota
	LiveFD
	CachedFD
)

// Run returns only if something fails. The kernel then ends the machine.
func Run() error {
	if err := errors.Join(unix.Mount("devtmpfs", "/dev", "devtmpfs", 0, ""), loadModules()); err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	r := &relay{port: port}
	r.lanes[link.Stream].fd = -1
	if err := r.startGuest(); err != nil {
		return fmt.Errorf("starting Cordon in the virtual machine: %w", err)
	}
	return r.run()
}

func loadModules() error {
	entries, _ := os.ReadDir(link.ModuleFolder)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(link.ModuleFolder, entry.Name()))
		if err == nil {
			err = unix.InitModule(content, "")
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("loading the module %s: %w", entry.Name(), err)
		}
	}
	return os.RemoveAll(link.ModuleFolder)
}

// openPort waits until the driver has found the port, and knows that the host is there.
func openPort() (int, error) {
	port := -1
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if port < 0 {
			port, _ = unix.Open("/dev/vport0p1", unix.O_RDWR|unix.O_CLOEXEC, 0)
			continue
		}
		state := []unix.PollFd{{Fd: int32(port), Events: unix.POLLOUT}}
		if _, err := unix.Poll(state, 0); err == nil && state[0].Revents == unix.POLLOUT {
			return port, nil
		}
	}
	return -1, errors.New("the kernel found no virtio serial port")
}

func socketPair(kind int) ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
}

// startGuest returns once the guest says that it is up, so that a saved boot holds it so.
func (r *relay) startGuest() error {
	sessions, err1 := socketPair(unix.SOCK_SEQPACKET)
	live, err2 := socketPair(unix.SOCK_STREAM)
	cached, err3 := socketPair(unix.SOCK_STREAM)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	r.sessions, r.lanes[link.Live].fd, r.lanes[link.Cached].fd = sessions[0], live[0], cached[0]
	_, err := syscall.ForkExec(link.InitPath, []string{GuestName}, &syscall.ProcAttr{
		Files: []uintptr{
			0, 1, 2, SessionsFD: uintptr(sessions[1]), LiveFD: uintptr(live[1]), CachedFD: uintptr(cached[1]),
		},
		Sys: &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS},
	})
	linux.Close(sessions[1], live[1], cached[1])
	if err != nil {
		return err
	}
	if size, _, err := unix.Recvfrom(r.sessions, make([]byte, 1), 0); size != 1 {
		return errors.Join(errGuestEnded, err)
	}
	return nil
}

// renewSession ends the stream of an earlier supervisor, and hands the guest a new one.
func (r *relay) renewSession() error {
	ends, err := socketPair(unix.SOCK_STREAM | unix.SOCK_NONBLOCK)
	if err != nil {
		return err
	}
	defer linux.Close(ends[1], r.lanes[link.Stream].fd)
	r.lanes[link.Stream] = lane{fd: ends[0]}
	return unix.Sendmsg(r.sessions, make([]byte, 4), unix.UnixRights(ends[1]), nil, 0)
}

// reseed makes this machine's randomness unlike that of others from the same saved state.
func reseed(seed [32]byte) error {
	random, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer linux.Close(random)
	// struct rand_pool_info: the entropy in bits, and the size in bytes.
	info := binary.NativeEndian.AppendUint32(nil, uint32(8*len(seed)))
	info = append(binary.NativeEndian.AppendUint32(info, uint32(len(seed))), seed[:]...)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(random), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&info[0])))
	if errno != 0 {
		return fmt.Errorf("adding entropy: %w", errno)
	}
	return unix.IoctlSetInt(random, unix.RNDRESEEDCRNG, 0)
}

// setClock does not step back for what may only be the order's time on the way.
func setClock(now time.Time) error {
	if ahead := time.Since(now); ahead > 0 && ahead < time.Second {
		return nil
	}
	return unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(now.UnixNano())))
}
