package qemu

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/guest/landlock"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
	"github.com/cordon-sandbox/cordon/internal/sys/seccomp"
)

const kvmDevice = "/dev/kvm"

// Accelerator returns the best that this user can have.
func Accelerator() string {
	const getVersion, version = 0xae00, 12
	kvm, err := unix.Open(kvmDevice, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return Emulated
	}
	defer linux.Close(kvm)
	if got, err := unix.IoctlRetInt(kvm, getVersion); err != nil || got != version {
		return Emulated
	}
	return "kvm"
}

// Processor changes with the host's processor, whose features and speed a saved state relies on.
func Processor() string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan() && lines.Text() != "" && lines.Err() == nil; {
		if line := lines.Text(); strings.HasPrefix(line, "model name") || strings.HasPrefix(line, "CPU part") {
			return line
		}
	}
	return ""
}

// Confinement says in words what holds QEMU itself.
func Confinement() string {
	const always = "QEMU runs with no privileges, under seccomp: it can make no socket and start no process"
	if landlock.ABI() == 0 {
		return always + "; this kernel has no Landlock, so it could open your files"
	}
	return always + "; Landlock lets it read only the system's programs, and write no file"
}

// jailerName is the argv[0] that has this program confine itself and become QEMU.
// A confined thread of the supervisor would be within QEMU's reach.
const jailerName = "cordon:qemu"

func init() {
	if len(os.Args) > 0 && os.Args[0] == jailerName {
		split := max(1, slices.Index(os.Args, "--"))
		fmt.Fprintln(os.Stderr, "confining QEMU:", become(os.Args[split+1:], os.Args[1:split]))
		os.Exit(wire.StatusFailed)
	}
}

func confined(m Machine, args, readable []string) (*exec.Cmd, error) {
	prefix := filepath.Dir(filepath.Dir(m.Program))
	readable = append(readable, m.Program, prefix+"/lib", prefix+"/lib64", prefix+"/share/qemu")
	if m.Accelerator != Emulated {
		readable = append(readable, kvmDevice)
	}
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: slices.Concat([]string{jailerName}, readable, []string{"--"}, args),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL},
	}, nil
}

// become returns only if it fails.
func become(args, readable []string) error {
	if err := linux.DropPrivileges(); err != nil {
		return err
	}
	if landlock.ABI() > 0 {
		system := []string{
			"/usr", "/lib", "/lib64", "/nix/store", "/gnu/store", "/etc/ld.so.cache",
			"/dev/urandom", "/sys/devices/system/cpu", "/sys/kernel/mm",
		}
		var p policy.Policy
		for _, path := range append(system, readable...) {
			p.Rules = append(p.Rules, policy.Rule{Path: paths.Real(path), Private: path == kvmDevice})
		}
		ruleset, err := landlock.New(&p, true)
		if err != nil {
			return err
		}
		if err := ruleset.Enforce(); err != nil {
			return err
		}
	}
	filter, err := seccomp.Compile(refusals())
	if err == nil {
		err = filter.Enforce()
	}
	if err != nil {
		return err
	}
	return unix.Exec(args[0], args, nil)
}

// refusals close what Landlock and QEMU's own filter leave open.
func refusals() (rules []seccomp.Rule) {
	refused := seccomp.Fail(unix.EPERM)
	for _, call := range append(olderCalls(),
		unix.SYS_SOCKET, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_IO_URING_SETUP,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_OPEN,
		unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO,
		unix.SYS_TRUNCATE, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
		unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_MSGGET, unix.SYS_SEMGET,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_UNSHARE,
	) {
		rules = append(rules, seccomp.On(call, refused))
	}
	toOthers := seccomp.Equal(0, uint32(os.Getpid())).Not()
	return append(rules,
		seccomp.On(unix.SYS_TGKILL, refused, toOthers), seccomp.On(unix.SYS_RT_TGSIGQUEUEINFO, refused, toOthers),
		seccomp.On(unix.SYS_SOCKETPAIR, refused, seccomp.Masked(1, 0xf, unix.SOCK_STREAM).Not()),
		seccomp.On(unix.SYS_PRCTL, refused, seccomp.Equal(0, unix.PR_SET_PDEATHSIG)))
}
