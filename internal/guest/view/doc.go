// Package view builds the mount namespace that commands see, and keeps it in
// step with the host.
//
// All of the host is read-only there, the workspace too: the deputy makes the
// writes, from the guest's own namespace. A folder that holds a secret file is
// rebuilt from its other entries, because a mount on the file itself would
// fall off when the host saves it by rename.
package view
