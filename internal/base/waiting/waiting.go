// Package waiting keeps a wait for another process from looking like a hang.
package waiting

import (
	"context"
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

// Begin says "waiting for" what, unless end is called within Patience.
func Begin(ctx context.Context, what string) (end func()) {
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
