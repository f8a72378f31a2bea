//go:build unix

package keeper

import (
	"io"
	"os"
	"time"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// awaitOpen holds back the calls of restored processes, which run before the keeper is ready.
func (k *keeper) awaitOpen() {
	if k.opened != nil {
		<-k.opened
	}
}

// save holds the sandbox as it was saved until the line is closed.
func (k *keeper) save(line io.ReadWriter, hello kept.Hello) error {
	file, err := os.OpenFile(hello.File, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Only its end frees what waits for a machine that has hung.
	hung := time.AfterFunc(30*time.Second, func() { _ = k.sandbox.Sandbox.Close() })
	resume, err := k.pause()
	hung.Stop()
	if err != nil {
		return err
	}
	defer resume()
	finish, err := k.sandbox.Save(file)
	if err != nil {
		return err
	}
	// A client that has gone will not rewind, so its sandbox had better go on.
	heard := wire.Send(line, kept.Done{}) == nil
	_, _ = io.Copy(io.Discard, line)
	finish(hello.Purpose == kept.Save || !heard)
	return nil
}
