package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const (
	dialTime = 2 * time.Minute
	// headStart is how long an address has before the next is tried (RFC 8305).
	headStart = 250 * time.Millisecond
)

// connect follows a route. Its errors are, or wrap, a syscall.Errno.
func (g *Gateway) connect(ctx context.Context, way route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	if way.proxy != nil {
		conn, err := g.tunnel(ctx, way.proxy, way.request)
		if err != nil {
			return nil, fmt.Errorf("%w: upstream proxy %s: %w", errnoOf(err), way.proxy.at, err)
		}
		return conn, nil
	}
	conn, err := g.dialFirst(ctx, way.addrs, way.to.Port)
	if err != nil {
		return nil, errnoOf(err)
	}
	return conn, nil
}

// dialFirst returns a connection to whichever address answers first.
func (g *Gateway) dialFirst(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	addrs = alternate(addrs)
	var firstErr error
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			to := netip.AddrPortFrom(addrs[0], port)
			addrs, next = addrs[1:], time.After(headStart)
			running++
			go func() {
				conn, err := g.opts.Dial(ctx, to)
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}()
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			firstErr = cmp.Or(firstErr, a.err)
			running--
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, cmp.Or[error](firstErr, syscall.EHOSTUNREACH)
}

// alternate orders addrs so that the two families take turns.
func alternate(addrs []netip.Addr) []netip.Addr {
	addrs = slices.Clone(addrs)
	for i := 1; i < len(addrs); i++ {
		if j := slices.IndexFunc(addrs[i:], func(a netip.Addr) bool { return a.Is4() != addrs[i-1].Is4() }); j > 0 {
			addrs[i], addrs[i+j] = addrs[i+j], addrs[i]
		}
	}
	return addrs
}

// errnoOf returns what connect(2) would say for err.
func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return syscall.ETIMEDOUT
	case errors.Is(err, context.Canceled):
		return syscall.ECONNABORTED
	}
	return syscall.EHOSTUNREACH
}

func systemDial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "tcp", to.String())
}
