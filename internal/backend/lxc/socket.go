//go:build unix

package lxc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/environ"
)

// socket is the daemon's own. A request there is spared a start of the client, which takes as long again.
type socket string

// findSocket returns the socket that the client would choose, if this user can use it,
// and the variable that holds the client to that choice.
func findSocket(env environ.Env, client string) (_ socket, variable string) {
	prefix, folders := "LXD", []string{"/var/snap/lxd/common/lxd", "/var/lib/lxd"}
	if client == "incus" {
		prefix, folders = "INCUS", []string{"/run/incus", "/var/lib/incus"}
	}
	if folder := env.Get(prefix + "_DIR"); folder != "" {
		folders = []string{folder}
	}
	var present []string
	for _, folder := range folders {
		if path := filepath.Join(folder, "unix.socket"); unix.Access(path, unix.F_OK) != unix.ENOENT {
			present = append(present, path)
		}
	}
	path := env.Get(prefix + "_SOCKET")
	if path == "" && len(present) == 1 {
		path = present[0]
	}
	if !filepath.IsAbs(path) || unix.Access(path, unix.W_OK) != nil {
		return "", ""
	}
	return socket(path), prefix + "_SOCKET=" + path
}

type response struct {
	Error, Operation string
	Metadata         json.RawMessage
	etag             string
}

// ask makes one request. With an etag, it fails if the container has changed since.
func (s socket) ask(method, url, etag string, body []byte) (r response, err error) {
	client := http.Client{Timeout: engine.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", string(s))
		},
	}}
	request, err := http.NewRequest(method, "http://daemon"+url, bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	if etag != "" {
		request.Header.Set("If-Match", etag)
	}
	reply, err := client.Do(request)
	if err != nil {
		return r, s.failure("no answer on its socket: " + errors.Unwrap(err).Error())
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(&r); err != nil || reply.StatusCode >= http.StatusBadRequest {
		return r, s.failure(cmp.Or(r.Error, "its socket gave no answer that is understood"))
	}
	r.etag = reply.Header.Get("ETag")
	return r, nil
}

func (socket) failure(said string) error { return &engine.Failure{Engine: "LXD or Incus", Said: said} }

// detach puts the container's description back without devices, and with all else as it is.
func (s socket) detach(url string, devices []string) error {
	read, err := s.ask(http.MethodGet, url, "", nil)
	if err != nil {
		return err
	}
	var description, attached map[string]json.RawMessage
	if err := json.Unmarshal(read.Metadata, &description); err != nil {
		return err
	}
	if err := json.Unmarshal(description["devices"], &attached); err != nil {
		return err
	}
	for _, name := range devices {
		delete(attached, name)
	}
	description["devices"], _ = json.Marshal(attached)
	changed, _ := json.Marshal(description)
	begun, err := s.ask(http.MethodPut, url, read.etag, changed)
	if err != nil {
		return err
	}
	ended, err := s.ask(http.MethodGet, begun.Operation+"/wait", "", nil)
	if err != nil {
		return err
	}
	var operation struct{ Status, Err string }
	if json.Unmarshal(ended.Metadata, &operation) != nil || operation.Status != "Success" {
		return s.failure(cmp.Or(operation.Err, "the change did not succeed"))
	}
	return nil
}
