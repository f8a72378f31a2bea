package native

import (
	"runtime"
	"sync/atomic"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

type started struct {
	guest backend.Guest
	err   error
}

var ahead atomic.Pointer[chan started]

// HeadStart boots the usual kind of guest, for the next Start to take if it fits.
func HeadStart() {
	result := make(chan started, 1)
	ahead.Store(&result)
	go func() {
		guest, err := tier{wire.Mounts}.start(backend.Options{Net: policy.NetOff})
		result <- started{guest, err}
	}()
	runtime.Gosched()
}

func (t tier) Start(options backend.Options) (backend.Guest, error) {
	if result := ahead.Swap(nil); result != nil {
		early := <-*result
		if t.wall == wire.Mounts && options.Net != policy.NetOpen && !options.ThrowAway && options.Log == nil {
			return early.guest, early.err
		}
		if early.err == nil {
			go func() { _, _ = early.guest.Stream().Close(), early.guest.Wait() }()
		}
	}
	return t.start(options)
}
