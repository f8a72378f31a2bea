package landlock

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// The ABI versions that bring what Cordon uses.
const (
	abiRefer    = 2 // Linux 5.19
	ABITruncate = 3 // Linux 6.2
	abiDevices  = 5 // Linux 6.10
	ABISignals  = 6 // Linux 6.12
)

const (
	// A device can be opened for ioctl alone, which takes no other right.
	useDevice  = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	readFile   = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE | useDevice
	writeFile  = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | useDevice
	listFolder = unix.LANDLOCK_ACCESS_FS_READ_DIR
	firstABI   = unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1
)

// ABI returns the kernel's Landlock version, or 0 if it has none.
func ABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// Ruleset is a set of rules that is yet to be enforced.
type Ruleset struct {
	fd      int
	handled uint64
	policy  *policy.Policy
}

// New builds the ruleset for p. With keepSignalsIn, where the kernel can, only
// the processes under this one ruleset can be signalled.
func New(p *policy.Policy, keepSignalsIn bool) (*Ruleset, error) {
	abi := ABI()
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: firstABI}
	if abi >= abiRefer {
		attributes.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= ABITruncate {
		attributes.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiDevices {
		attributes.Handled_access_fs |= useDevice
	}
	if keepSignalsIn && abi >= ABISignals {
		attributes.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return nil, fmt.Errorf("making a Landlock ruleset: %w", errno)
	}
	r := &Ruleset{fd: int(fd), handled: attributes.Handled_access_fs, policy: p}
	var err error
	for _, rule := range p.Rules {
		if rule.Private {
			err = errors.Join(err, r.allowPath(rule.Path, r.handled))
		} else {
			err = errors.Join(err, r.allowReading(rule.Path))
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// ReadsAllOf reports whether a readable folder is allowed as a whole. The
// workspace always is, or each new file in it would be unreadable.
func ReadsAllOf(p *policy.Policy, folder string) bool {
	return folder != "/" && (!p.ConcealsBeneath(folder) || paths.Within(folder, p.Workspace))
}

// allowReading allows path, less what must stay closed beneath it. Landlock
// cannot take away, so a folder above such a path is allowed entry by entry.
func (r *Ruleset) allowReading(path string) error {
	p := r.policy
	if path == "/dev" || !p.MayRead(policy.Target{Path: path, Kind: policy.Folder}).Allowed() {
		return nil
	}
	if ReadsAllOf(p, path) {
		return r.allowPath(path, readFile|listFolder)
	}
	err := r.allowPath(path, listFolder)
	for _, name := range linux.Names(path) {
		err = errors.Join(err, r.allowReading(paths.Child(path, name)))
	}
	if path == "/" {
		err = errors.Join(err, r.allowPath("/dev/shm", readFile))
	}
	return err
}

func (r *Ruleset) allowPath(path string, rights uint64) error {
	fd, err := linux.Open(unix.AT_FDCWD, path, unix.O_PATH, 0)
	if err != nil {
		// It is a link, or out of reach. No rule means no access.
		return nil //nolint:nilerr
	}
	defer linux.Close(fd)
	if err := r.allow(fd, rights); err != nil {
		return fmt.Errorf("allowing %s: %w", path, err)
	}
	return nil
}

// AllowReopening lets a command open again, as through /dev/stdout, a file
// that it was handed, in the way that it was opened.
func (r *Ruleset) AllowReopening(fd int) error {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err = errors.Join(err, unix.Fstat(fd, &stat)); err != nil || linux.Is(&stat, unix.S_IFDIR) {
		return err
	}
	rights := uint64(readFile | writeFile)
	switch flags & unix.O_ACCMODE {
	case unix.O_RDONLY:
		rights = readFile
	case unix.O_WRONLY:
		rights = writeFile
	}
	return r.allow(fd, rights)
}

func (r *Ruleset) allow(fd int, rights uint64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if !linux.Is(&stat, unix.S_IFDIR) {
		rights &= readFile | writeFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	if rule.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	// Pipes and sockets give EBADFD, and need no rule.
	if errno != 0 && errno != unix.EBADFD {
		return errno
	}
	return nil
}

// Enforce confines the calling thread, which must have no_new_privs set.
func (r *Ruleset) Enforce() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r.fd), 0, 0); errno != 0 {
		return fmt.Errorf("enforcing the Landlock ruleset: %w", errno)
	}
	return nil
}

// Close frees the ruleset. What has been enforced stays so.
func (r *Ruleset) Close() { linux.Close(r.fd) }
