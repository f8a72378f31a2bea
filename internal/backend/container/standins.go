//go:build unix

package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/state"
)

// standIns are files that are mounted in place of others.
type standIns struct {
	// nothing covers a hidden file.
	nothing string
	// resolver sends lookups to the guest.
	resolver string
	// accounts gives the caller's id a name, without which ssh and Node's os.userInfo fail.
	accounts string
}

func (c client) standIns() (s standIns, err error) {
	keep := func(content string, mode os.FileMode) string {
		path := filepath.Join(c.host.CacheDir(), "containers", state.Key(content))
		if info, statErr := os.Stat(path); statErr != nil || info.Mode() != mode {
			err = errors.Join(err, state.WriteFile(path, []byte(content)), os.Chmod(path, mode))
		}
		return path
	}
	plain := strings.NewReplacer(":", "", "\n", "").Replace
	accounts := fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
		plain(cmp.Or(os.Getenv("USER"), "user")), os.Geteuid(), os.Getegid(), plain(c.host.Home))
	s = standIns{keep("", 0), keep("nameserver 127.0.0.53\n", 0o644), keep(accounts, 0o644)}
	return s, err
}
