// Package cgroup limits the memory, processes and CPU time of a run by Linux
// control groups, of either version, where this user may make them.
package cgroup

// Limits are the bounds of a group. Zero means none.
type Limits struct {
	Memory int64   // bytes, swap included
	Pids   int     // processes and threads
	CPUs   float64 // cores' worth of time
}
