// Package hint builds errors that name their fix.
package hint

import "fmt"

// Error is a cause together with what the user can do about it.
type Error struct {
	Cause error
	Fix   string
}

func (e *Error) Error() string { return fmt.Sprintf("%v\nhint: %s", e.Cause, e.Fix) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Wrap attaches fix to cause.
func Wrap(cause error, fix string) error { return &Error{Cause: cause, Fix: fix} }

// Cause returns err without the fix that Wrap gave it, for a caller who knows a better one.
func Cause(err error) error {
	if wrapped, is := err.(*Error); is { //nolint:errorlint // a fix deeper down is part of the text
		return wrapped.Cause
	}
	return err
}
