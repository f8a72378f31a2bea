//go:build unix

package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/guest"
)

// GuestVariable names a static Linux guest, in place of the ones that are looked for.
const GuestVariable = "CORDON_GUEST"

// StaticGuest returns a program that can be the guest in any Linux image of
// this machine's architecture. Inside, its name must be guest.StdioName.
func StaticGuest(env environ.Env) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	self = paths.Real(self)
	name := guest.StdioName + "-linux-" + runtime.GOARCH
	beside := filepath.Join(filepath.Dir(self), name)
	candidates := []string{beside, filepath.Join(filepath.Dir(self), "../lib/cordon", name), self}
	if given := env.Get(GuestVariable); given != "" {
		candidates = []string{given}
	}
	for _, path := range candidates {
		if filepath.IsAbs(path) && isStaticLinux(path) {
			return paths.Real(path), nil
		}
	}
	fix := fmt.Sprintf("in a clone of Cordon, run: CGO_ENABLED=0 GOOS=linux go build -o %s ./cmd/cordon-guest",
		paths.Quote(beside))
	if len(candidates) == 1 {
		cause := fmt.Errorf("%s: %q is not the absolute path of a static Linux program", GuestVariable, candidates[0])
		return "", hint.Wrap(cause, fix)
	}
	return "", hint.Wrap(errors.New("this backend needs a static Linux build of Cordon, and this is not one"), fix)
}

// isStaticLinux looks for a 64-bit ELF file that names no loader. debug/elf
// would add its tables to every start.
func isStaticLinux(path string) bool {
	const magic, interpreter = "\x7fELF\x02\x01", 3
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 4096)
	if size, _ := file.Read(head); size < len(head) || string(head[:len(magic)]) != magic {
		return false
	}
	order := binary.LittleEndian
	at, size, count := order.Uint64(head[32:]), uint64(order.Uint16(head[54:])), order.Uint16(head[56:])
	for range count {
		if at > uint64(len(head)-4) || order.Uint32(head[at:]) == interpreter {
			return false
		}
		at += size
	}
	return true
}
