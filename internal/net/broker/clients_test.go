//go:build unix

package broker

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// shell runs script as a sandbox would: with the trust variables and the
// placeholder. Port $PORT of 127.0.0.1 is api.test:443, and so is every
// CONNECT to $https_proxy.
func (f *fixture) shell(dir, script string) (string, error) {
	proxy := f.listen(func(conn net.Conn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		}
		f.Serve(conn, hosts.Endpoint{Host: "api.test", Port: 443}, "test", f.dial)
	})
	_, port, _ := net.SplitHostPort(f.front("api.test"))
	bundle, _ := f.Bundle()
	cmd := exec.CommandContext(f.t.Context(), "/bin/sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(compose.TrustEnv(writeFile(f.t, string(bundle))), "PATH="+os.Getenv("PATH"), "HOME="+dir,
		"GIT_CONFIG_NOSYSTEM=1", "KEY="+placeholder, "PORT="+port, "https_proxy=http://"+proxy)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func need(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip(err)
	}
	return path
}

func TestRealClients(t *testing.T) {
	for program, script := range map[string]string{
		"curl": `curl -sS --compressed -H "x-api-key: $KEY" https://api.test/`,
		"node": `node -e 'require("https").get({host: "127.0.0.1", port: process.env.PORT, servername: "api.test",
			headers: {host: "api.test", "x-api-key": process.env.KEY}}, r => r.pipe(process.stdout))'`,
		"python3": `python3 -c 'import os, ssl, urllib.request as u
c = ssl.create_default_context()
c.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(u.Request("https://api.test/", headers={"x-api-key": os.environ["KEY"]}), context=c).read().decode(), end="")'`,
	} {
		t.Run(program, func(t *testing.T) {
			need(t, program)
			f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("X-Api-Key")) })
			if out, err := f.shell(t.TempDir(), script); err != nil || out != masked(dummy) {
				t.Errorf("%v: %s", err, out)
			}
			if got := f.authority.cert.PermittedDNSDomains; len(got) != 1 || got[0] != "api.test" {
				t.Errorf("the CA is constrained to %q", got)
			}
		})
	}
}

func TestGitFetchesButDoesNotPush(t *testing.T) {
	dir := t.TempDir()
	backend := &cgi.Handler{Path: need(t, "git"), Args: []string{"http-backend"}, Dir: dir,
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ada"}}
	serve := func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != dummy {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}
	const commit = "git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m a\n"
	f := newFixture(t, Options{Allow: rules(t, "GET api.test/**/info/refs?service=git-upload-pack", "POST api.test/**/git-upload-pack")}, serve)
	if out, err := f.shell(dir, "git init -q origin; cd origin; "+commit+`cd ..; git clone "https://ada:$KEY@api.test/origin" copy; cd copy; git fetch; `+commit); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const push = "git -C copy push origin HEAD:refs/heads/new"
	if out, err := f.shell(dir, push); err == nil || !strings.Contains(out, "no request rule allows it") {
		t.Errorf("push with the rules: %v: %s", err, out)
	}
	if out, err := newFixture(t, Options{}, serve).shell(dir, push); err != nil || !strings.Contains(out, "new branch") {
		t.Errorf("push without them: %v: %s", err, out)
	}
}
