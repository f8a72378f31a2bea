//go:build unix

package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
)

// Use gives work, which is no test, a fixture of the ordinary user on the named
// backend. What would fail or skip a test is an error.
func Use(backend string, work func(*Fixture) error) (err error) {
	at := slices.IndexFunc(backends(), func(b Backend) bool { return b.Name == backend })
	if at < 0 {
		return fmt.Errorf("the table has no %q", backend)
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &standIn{ctx: ctx}
	defer func() {
		cancel()
		for _, cleanUp := range slices.Backward(t.cleanUps) {
			err = errors.Join(err, t.try(func() error { cleanUp(); return nil }))
		}
	}()
	return t.try(func() error { return work(Target{backends()[at], Users()[0]}.New(t)) })
}

// Environ returns the variables that the fixture's commands get.
func (f *Fixture) Environ() []string { return slices.Clone(f.env) }

// standIn is as much of a test as a fixture needs.
type standIn struct {
	testing.TB
	ctx      context.Context
	cleanUps []func()
}

type stopped string

func (t *standIn) try(work func() error) (err error) {
	defer func() {
		switch why := recover().(type) {
		case nil:
		case stopped:
			err = errors.New(string(why))
		default:
			panic(why)
		}
	}()
	return work()
}

func (*standIn) Helper()                             {}
func (*standIn) Fatal(args ...any)                   { panic(stopped(fmt.Sprint(args...))) }
func (*standIn) Fatalf(format string, args ...any)   { panic(stopped(fmt.Sprintf(format, args...))) }
func (t *standIn) Errorf(format string, args ...any) { t.Fatalf(format, args...) }
func (t *standIn) Skip(args ...any)                  { t.Fatal(args...) }
func (t *standIn) Cleanup(cleanUp func())            { t.cleanUps = append(t.cleanUps, cleanUp) }
func (t *standIn) Context() context.Context          { return t.ctx }
