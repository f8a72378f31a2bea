//go:build unix

// Probe makes the system calls that a shell cannot, for the conformance suite.
//
//	probe OPERATION ARG...
//
// It prints "ok" and exits 0, or prints the name of the errno and exits 1.
package main

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An operation gets the arguments after its name. Each file registers its own.
type operation func(args []string) error

var operations = map[string]operation{}

func main() {
	if len(os.Args) < 2 || operations[os.Args[1]] == nil {
		fmt.Fprintf(os.Stderr, "probe: no such operation: %q\n", os.Args[1:])
		os.Exit(2)
	}
	err := operations[os.Args[1]](os.Args[2:])
	fmt.Println(outcome(err))
	if err != nil {
		os.Exit(1)
	}
}

func outcome(err error) string {
	var errno unix.Errno
	switch {
	case err == nil:
		return "ok"
	case errors.As(err, &errno):
		return unix.ErrnoName(errno)
	}
	return err.Error()
}

// errnoErr turns the errno of a raw call into an error.
func errnoErr(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
