// Package vminit is the first process of a virtual machine. It starts the guest
// and carries its streams, and the kernel's 9P mounts, over the serial port.
//
// It is a process apart from the guest, since whatever carries a mount must
// never wait for that mount.
package vminit
