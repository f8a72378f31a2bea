package view

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// settings holds files that are secret when root runs Cordon. Rebuilding its
// hundreds of entries would double a start, so it is shown as an overlay with
// those names whited out. That suits no other folder: an overlay may keep
// showing a file that the host has since replaced.
const settings = "/etc"

// overlaySettings fails where overlays are refused, or mounts lie beneath the folder.
func (v *View) overlaySettings(n *node, under cover) error {
	granted := func(r policy.Rule) bool {
		return (r.Writable || r.Source != policy.BuiltIn) && paths.Within(r.Path, settings)
	}
	if n.mustExist() || slices.ContainsFunc(v.policy.Rules, granted) {
		return errors.ErrUnsupported
	}
	const layer = "whiteouts"
	if err := v.whiteOut(settings, layer, n); err != nil {
		return err
	}
	whiteouts, err := unix.Openat(v.memory, layer, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer linux.Close(whiteouts)
	mount, err := newFilesystem("overlay", unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV, "lowerdir", linux.FDPath(whiteouts)+":"+settings)
	if err != nil {
		return err
	}
	defer linux.Close(mount)
	if under.isSkeleton() {
		err = v.makeFolder(settings, 0o755)
	}
	if err != nil {
		return err
	}
	return v.attach(mount, settings)
}

// whiteOut fills the folder layer with what hides the secrets beneath path.
func (v *View) whiteOut(path, layer string, n *node) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil || !linux.Is(&stat, unix.S_IFDIR) {
		return errors.ErrUnsupported
	}
	err := unix.Mkdirat(v.memory, layer, stat.Mode&0o777)
	for name, child := range n.children {
		switch path := paths.Child(path, name); {
		case err != nil:
		case !v.policy.MayRead(policy.Target{Path: path}).Allowed():
			err = unix.Mknodat(v.memory, layer+"/"+name, unix.S_IFCHR, 0)
		case v.policy.ConcealsBeneath(path):
			err = v.whiteOut(path, layer+"/"+name, child)
		}
	}
	return err
}
