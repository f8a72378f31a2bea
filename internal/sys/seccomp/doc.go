// Package seccomp compiles system-call rules into a filter, installs it, and
// speaks the kernel's user-notification protocol.
package seccomp
