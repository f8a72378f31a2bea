// Package linux wraps the kernel calls that several parts of the guest share.
// The few that macOS has too are built there as well.
package linux
