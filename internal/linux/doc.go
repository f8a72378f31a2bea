// Package linux wraps the kernel calls that several parts of the guest share.
package linux
