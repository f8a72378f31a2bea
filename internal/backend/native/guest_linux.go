package native

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/cgroup"
	"github.com/cordon-sandbox/cordon/internal/guest"
	"github.com/cordon-sandbox/cordon/internal/landlock"
	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// process is a guest that runs as a child of this process.
type process struct {
	wall        wire.Wall
	pid         int
	stream      *os.File
	descriptors *wire.Descriptors
	members     linux.Members
	temp        string
	group       *cgroup.Group
}

func (t tier) Start(options backend.Options) (backend.Guest, error) {
	attributes := &syscall.SysProcAttr{Setsid: true}
	if t.wall == wire.Mounts {
		inNamespaces(attributes, options.Net)
	} else if landlock.ABI() == 0 {
		return nil, fmt.Errorf("Landlock is %w", backend.ErrUnavailable) //nolint:staticcheck // A name.
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	log := null
	if options.Log != nil {
		log = options.Log
	}
	stream, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer linux.Close(stream[1])
	files, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		linux.Close(stream[0])
		return nil, err
	}
	defer linux.Close(files[1])
	pid, err := syscall.ForkExec("/proc/self/exe", []string{guest.Name}, &syscall.ProcAttr{
		// The deputy needs a processor while the forking thread holds another.
		Env: []string{"GOMAXPROCS=2"}, Dir: "/", Sys: attributes,
		Files: []uintptr{null.Fd(), null.Fd(), log.Fd(), uintptr(stream[1]), uintptr(files[1])},
	})
	if err != nil {
		linux.Close(stream[0], files[0])
		if t.wall == wire.Mounts && refusesNamespaces(err) {
			return nil, fmt.Errorf("user namespaces are %w: %w", backend.ErrUnavailable, err)
		}
		return nil, fmt.Errorf("starting the guest: %w", err)
	}
	return &process{
		wall: t.wall, pid: pid, stream: os.NewFile(uintptr(stream[0]), "guest"),
		descriptors: wire.NewDescriptors(os.NewFile(uintptr(files[0]), "descriptors")),
	}, nil
}

func refusesNamespaces(err error) bool {
	return err == unix.EPERM || err == unix.EACCES || err == unix.ENOSPC || err == unix.EINVAL || err == unix.ENOSYS
}

func inNamespaces(attributes *syscall.SysProcAttr, net policy.Net) {
	attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if net != policy.NetOpen {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	attributes.UidMappings = sameIDs("uid_map", os.Geteuid())
	attributes.GidMappings = sameIDs("gid_map", os.Getegid())
	// An exec keeps only these, for a user other than root.
	attributes.AmbientCaps = []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE,
	}
}

// sameIDs maps the caller's id to itself. Root may map all that it knows, so
// that other users' files keep their owners.
func sameIDs(mapFile string, id int) []syscall.SysProcIDMap {
	var all []syscall.SysProcIDMap
	const setIDs = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if os.Geteuid() == 0 && linux.EffectiveCapabilities()&setIDs == setIDs {
		for line := range strings.Lines(string(linux.ProcFile(os.Getpid(), mapFile))) {
			var first, outside, count int
			if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
				all = append(all, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
			}
		}
	}
	if all == nil {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	return all
}

func (p *process) Stream() io.ReadWriteCloser { return p.stream }

func (p *process) PassFiles(tag uint32, files []*os.File) error {
	return p.descriptors.Send(tag, files)
}

func (p *process) Complete(setup *wire.Setup) (err error) {
	if setup.Wall = p.wall; p.wall == wire.Landlock {
		var random [8]byte
		_, _ = rand.Read(random[:])
		setup.Marker = binary.NativeEndian.Uint64(random[:])>>2 | 1<<62
		p.members, p.temp = linux.Members(setup.Marker), setup.Temp
	}
	var byCgroup policy.Limits
	if byCgroup, setup.Watchdog = split(setup.Policy.Limits); byCgroup == (policy.Limits{}) {
		return nil
	}
	if p.group, err = cgroup.New("run", cgroup.Limits(byCgroup)); err != nil {
		return fmt.Errorf("making a cgroup for the limits: %w", err)
	}
	setup.Cgroups = len(p.group.Procs())
	return p.PassFiles(0, p.group.Procs())
}

func (p *process) LimitHit() string {
	if p.group == nil {
		return ""
	}
	switch memory, pids := p.group.Hit(); {
	case memory:
		return wire.LimitMemory
	case pids:
		return wire.LimitPids
	}
	return ""
}

// grace is how long a guest has to take its sandbox down by itself.
const grace = 5 * time.Second

func (p *process) Wait() error {
	impatient := time.AfterFunc(grace, func() { _ = unix.Kill(p.pid, unix.SIGKILL) })
	var status unix.WaitStatus
	_, err := unix.Wait4(p.pid, &status, 0, nil)
	for err == unix.EINTR {
		_, err = unix.Wait4(p.pid, &status, 0, nil)
	}
	impatient.Stop()
	if p.members != 0 && (err != nil || status != 0) {
		// With no PID namespace, a guest that dies leaves its sandbox behind.
		p.members.Kill()
		if p.temp != "" {
			err = guest.RemoveTree(p.temp)
		}
	}
	if p.group != nil {
		err = errors.Join(err, p.group.Close())
	}
	return errors.Join(err, p.descriptors.Close())
}
