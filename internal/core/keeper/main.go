//go:build unix

// Package keeper is the supervisor of a kept sandbox, which is a process of
// its own. A program that imports it becomes one when it is started under kept.KeeperName.
package keeper

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

const reportFD = 3

func init() {
	if len(os.Args) >= 2 && os.Args[0] == kept.KeeperName {
		closeInherited()
		// The main thread is locked during init, which would slow every wake-up.
		done := make(chan struct{})
		go func() {
			defer close(done)
			keep(os.Args[1], os.NewFile(reportFD, "report"))
		}()
		<-done
		os.Exit(0)
	}
}

// closeInherited keeps a keeper from holding open, for as long as it lives, a pipe
// or lock that its starter was handed. What Go itself has opened is closed on exec.
func closeInherited() {
	syscall.CloseOnExec(reportFD)
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && fd > reportFD && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

func readOrder() (kept.Start, error) {
	order, err := wire.Receive[kept.Start](os.Stdin, wire.MaxToGuest)
	if errors.Is(err, io.EOF) {
		// A process of the first release, which has outlived an upgrade, sends none,
		// and names the memory as an argument.
		return kept.Start{Memory: strings.Join(os.Args[2:], "")}, nil
	}
	return order, err
}

func keep(name string, report *os.File) {
	// It mostly passes messages on, which a second processor only delays.
	runtime.GOMAXPROCS(1)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	k := &keeper{stop: stop}
	defer k.close()
	// This process has one caller, whose environment it was started with.
	host, err := state.Current()
	var order kept.Start
	if err == nil {
		order, err = readOrder()
	}
	if err == nil {
		err = k.start(ctx, host, name, order)
	}
	done := kept.Done{}
	if err != nil {
		done.Failure = err.Error()
	} else {
		done.Warnings = k.sandbox.Composed.Warnings
	}
	_, _ = wire.Send(report, done), report.Close()
	if err == nil {
		k.serveUntilEnd(ctx)
	}
}
