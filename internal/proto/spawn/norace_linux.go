//go:build !race

package spawn

import "syscall"

func reportRaces(*syscall.ProcAttr) {}
