//go:build unix

package engine

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// Accounts returns an /etc/passwd in which these ids have the caller's name.
func Accounts(user, group int, home string) string {
	plain := strings.NewReplacer(":", "", "\n", "").Replace
	return fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
		plain(cmp.Or(os.Getenv("USER"), "user")), user, group, plain(home))
}
