// Package waiting keeps a wait for another process from looking like a hang.
package waiting

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Patience is how long a wait goes unsaid.
const Patience = time.Second

type listenerKey struct{}

// Told returns a context whose long waits are reported to tell, which may be nil.
func Told(ctx context.Context, tell func(message string)) context.Context {
	if tell == nil {
		return ctx
	}
	return context.WithValue(ctx, listenerKey{}, tell)
}

// ErrTimeout is in the error of a wait that has outlasted its limit.
var ErrTimeout = errors.New("timed out")

type limitKey struct{}

// Limited returns a context in which each wait ends after limit, unless that is zero. Other work is not limited.
func Limited(ctx context.Context, limit time.Duration) context.Context {
	if limit <= 0 {
		return ctx
	}
	return context.WithValue(ctx, limitKey{}, limit)
}

// For begins a wait for what, which lasts until end is called or the context that it returns ends.
func For(ctx context.Context, what string) (_ context.Context, end func()) {
	said := sayAfterPatience(ctx, what)
	limit, limited := ctx.Value(limitKey{}).(time.Duration)
	if !limited {
		return ctx, said
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %v", ErrTimeout, limit))
	return ctx, func() {
		said()
		cancel()
	}
}

// sayAfterPatience says "waiting for" what, unless end is called within Patience.
func sayAfterPatience(ctx context.Context, what string) (end func()) {
	tell, listens := ctx.Value(listenerKey{}).(func(string))
	if !listens {
		return func() {}
	}
	timer := time.AfterFunc(Patience, func() { tell("waiting for " + what) })
	return func() { timer.Stop() }
}

// GaveUp is the error of a wait for what, which the end of ctx has cut short.
func GaveUp(ctx context.Context, what string) error {
	return fmt.Errorf("gave up waiting for %s: %w", what, context.Cause(ctx))
}
