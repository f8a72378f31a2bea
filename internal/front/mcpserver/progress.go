//go:build unix

package mcpserver

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// reportProgress tells a client that has asked how many seconds a call has
// taken, since clients give up on a silent one. Nothing is sent after stop returns.
func reportProgress(ctx context.Context, call *mcp.CallToolRequest) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	const first, then = time.Second, 10 * time.Second
	began, over, stopped := time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for pause := first; ; pause = then {
			select {
			case <-over:
				return
			case <-time.After(pause):
				// The call's result matters more than a notice that was lost.
				_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: token, Progress: time.Since(began).Round(time.Second).Seconds(),
				})
			}
		}
	}()
	return func() {
		close(over)
		<-stopped
	}
}
