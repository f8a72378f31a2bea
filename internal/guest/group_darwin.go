package guest

import "golang.org/x/sys/unix"

// emptyGroup has none to give on macOS, where a command leads a session.
func emptyGroup() int { return 0 }

func reapLeader(int) {}

// collect waits for any child.
func (*reaper) collect(status *unix.WaitStatus) (int, error) { return unix.Wait4(-1, status, 0, nil) }
