//go:build unix

package audit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// TestMain also serves as the other processes, which print a line for each thing done.
func TestMain(m *testing.M) {
	dir := os.Getenv("AUDIT_TEST_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	if err := child(dir, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func child(dir, name string) error {
	if strings.HasPrefix(name, "cold-") {
		return coldStart(dir, name)
	}
	l, err := Open(context.Background(), dir, nil)
	if err != nil {
		return err
	}
	if name == "holder" {
		file, err := l.openHead()
		if err != nil {
			return err
		}
		defer release(file)
		err = awaitLock(context.Background(), file, lockWait)
		fmt.Println()
		_, _ = io.Copy(io.Discard, os.Stdin)
		return err
	}
	l.fileSize = 32 << 10
	count, text := 50, ""
	if name == "victim" {
		// Several pages, so that a kill can land inside one write.
		count, text = 1<<30, strings.Repeat("x", maxText)
	}
	for i := range count {
		r := Record{Sandbox: name, ID: strconv.Itoa(i), Target: text, Reason: text}
		if err := l.Append(r); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func start(t *testing.T, dir, name string) (*exec.Cmd, *bufio.Scanner) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], name)
	cmd.Env, cmd.Stderr = append(os.Environ(), "AUDIT_TEST_DIR="+dir), os.Stderr
	_, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	return cmd, bufio.NewScanner(out)
}

func TestConcurrentWriters(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	var group sync.WaitGroup
	for i := range 8 {
		cmd, _ := start(t, dir, "process"+strconv.Itoa(i))
		group.Go(func() {
			var err error
			for n := range 50 {
				err = errors.Join(err, l.Append(Record{Sandbox: "goroutine" + strconv.Itoa(i), ID: strconv.Itoa(n)}))
			}
			if err := errors.Join(err, cmd.Wait()); err != nil {
				t.Error(err)
			}
		})
		intact(t, dir)
	}
	group.Wait()
	next := map[string]int{}
	for _, r := range all(t, dir) {
		if r.ID != strconv.Itoa(next[r.Sandbox]) {
			t.Fatalf("%s wrote %s, want %d", r.Sandbox, r.ID, next[r.Sandbox])
		}
		next[r.Sandbox]++
	}
	if got := intact(t, dir).Records; got != 800 {
		t.Errorf("%d records, want 800", got)
	}
}

func TestKilledWriters(t *testing.T) {
	dir := t.TempDir()
	var acknowledged uint64
	for round := range 25 {
		first, firstOut := start(t, dir, "victim")
		second, secondOut := start(t, dir, "victim")
		for range round + 1 {
			if !firstOut.Scan() {
				t.Fatal("the writer failed")
			}
			acknowledged++
		}
		must(t, errors.Join(first.Process.Kill(), second.Process.Kill()))
		for firstOut.Scan() || secondOut.Scan() {
			acknowledged++
		}
		_, _ = first.Wait(), second.Wait()
		seq := intact(t, dir).Seq
		if seq < acknowledged || seq > acknowledged+2 {
			t.Fatalf("%d records after %d were acknowledged", seq, acknowledged)
		}
		acknowledged = seq
	}
}

func TestStoppedHolder(t *testing.T) {
	dir := t.TempDir()
	holder, out := start(t, dir, "holder")
	out.Scan()
	must(t, holder.Process.Signal(syscall.SIGSTOP))
	l := open(t, dir)
	l.wait = busyWait
	if err := l.Append(Record{}); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	intact(t, dir)
	must(t, holder.Process.Kill())
	_ = holder.Wait()
	fill(t, l, 1)
	if got := intact(t, dir).Records; got != 1 {
		t.Errorf("%d records", got)
	}
}
