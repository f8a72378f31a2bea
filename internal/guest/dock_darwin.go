package guest

import "github.com/cordon-sandbox/cordon/internal/proto/wire"

// Only a Linux container has a dock.

func settleAtDock(*wire.Setup) error { return nil }
func leaveDock()                     {}
