//go:build unix

package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
)

// Accounts returns an /etc/passwd in which these ids have the caller's name.
func Accounts(user, group int, env environ.Env, home string) string {
	plain := strings.NewReplacer(":", "", "\n", "").Replace
	return fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
		plain(cmp.Or(env.Get("USER"), "user")), user, group, plain(home))
}
