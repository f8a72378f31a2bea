package main

import (
	"fmt"
	"os"

	"github.com/cordon-sandbox/cordon"
)

func main() {
	fmt.Fprintln(os.Stderr, "cordon: Windows has no sandbox that Cordon can use\n"+
		"hint: install Cordon inside WSL2 (wsl --install) and run it there")
	os.Exit(cordon.ExitFailed)
}
