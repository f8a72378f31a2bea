// Command cordon-guest is the inside half of Cordon alone, for containers and
// virtual machines. A static Linux build of cordon serves as its own.
package main

import (
	"fmt"
	"os"

	"github.com/cordon-sandbox/cordon/internal/guest"
)

func main() {
	fmt.Fprintln(os.Stderr, "Cordon starts this program inside a sandbox, under the name", guest.StdioName)
	os.Exit(2)
}
