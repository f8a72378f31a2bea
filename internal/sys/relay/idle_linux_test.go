package relay

import (
	"io"
	"os"
	"runtime"
	"testing"
)

func TestIdleConnectionsAreCheap(t *testing.T) {
	const connections = 1000
	usage := func() (memory int64, descriptors int) {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return int64(stats.HeapInuse + stats.StackInuse), len(open)
	}
	memoryBefore, descriptorsBefore := usage()
	for range connections {
		client, server, _ := joined(t, tcpPair)
		_, _ = io.WriteString(client, "x")
		if _, err := io.ReadFull(server, make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	memory, descriptors := usage()
	t.Logf("%d idle connections take %.1f MB", connections, float64(memory-memoryBefore)/1e6)
	if memory-memoryBefore > 30e6 {
		t.Error("that is over 30 MB")
	}
	// The slack is for the pool, and for relays that have yet to go idle.
	if extra := descriptors - descriptorsBefore - 4*connections; extra > connections/10 {
		t.Errorf("%d descriptors besides the sockets", extra)
	}
}
