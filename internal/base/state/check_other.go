//go:build !unix

package state

// CheckFolders has no owner or mode to go by here, where no sandbox runs either.
func (Host) CheckFolders() error { return nil }
