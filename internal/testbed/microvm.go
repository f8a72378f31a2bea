//go:build unix

package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

func microvmRow() Backend {
	return Backend{Name: "microvm", OS: "linux", Env: []string{"CORDON_BACKEND=microvm"}, Engine: &Engine{
		Reach:   func(User) []string { return passed("CORDON_TEST_KERNEL_PACKAGE", "CORDON_VM_TIER") },
		Check:   `test -r "$CORDON_TEST_KERNEL_PACKAGE" && qemu-system-$(uname -m) --version`,
		Install: "install QEMU and name a kernel's .deb file in CORDON_TEST_KERNEL_PACKAGE" + startEngines,
		Prepare: prepareKernel,
		Holds:   `grep -lzx "cordon[:]$NAME" /proc/[0-9]*/cmdline 2> /dev/null | cut -d/ -f3`,
		// Each user would need a kernel and a saved boot of their own.
		OrdinaryOnly: true, Costly: true,
	}}
}

// prepareKernel makes the one kernel and saved boot that all fixtures share.
func prepareKernel(t testing.TB, f *Fixture) []string {
	store := filepath.Join(programs.root, "vm")
	Check(t, os.Mkdir(store, 0o700))
	f.Own(store)
	f.Setenv("CORDON_VM_DIR", store)
	f.Cordon("vm", "prepare", "--package", f.Getenv("CORDON_TEST_KERNEL_PACKAGE")).WantExit(0)
	return []string{"CORDON_VM_DIR=" + store}
}
