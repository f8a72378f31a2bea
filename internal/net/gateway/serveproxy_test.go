package gateway

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"
)

const socksHello = "\x05\x01\x00"

func TestTunnels(t *testing.T) {
	port := newWorld(t, listen(t, echo), Options{Rules: rules(t, "a.test:22 8.8.8.8:22")}).proxyPort(t)
	const granted = "\x05\x00\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	for _, c := range [][2]string{
		{"nonsense\r\n\r\n", "400 Bad Request"},
		{"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "this is a proxy"},
		{"CONNECT a.test:65558 HTTP/1.0\r\n\r\n", "400 Bad Request"},
		{"CONNECT b.test:22 HTTP/1.0\r\n\r\n", "403 Forbidden"},
		{"CONNECT b.test:22 HTTP/1.0\r\n\r\n", "--allow-host b.test:22"},
		{"CONNECT a.test:22 HTTP/1.0\r\n\r\nearly", "established\r\n\r\nearly"},
		{socksHello + "\x05\x01\x00\x03\x06a.test\x00\x16early", granted + "early"},
		{socksHello + "\x05\x01\x00\x01\x08\x08\x08\x08\x00\x16early", granted + "early"},
		{socksHello + "\x05\x01\x00\x03\x06b.test\x00\x16", "\x05\x00\x05\x02"},
		{socksHello + "\x05\x03\x00\x03\x06a.test\x00\x16", "\x05\x00\x05\x07"},
		{socksHello + "\x05\x01\x00\x09", "\x05\x00\x05\x08"},
		{"\x05\x01\x01", "\x05\xff"},
	} {
		contains(t, say(must(net.Dial("tcp", port)), c[0]), c[1])
	}
}

func TestHeaderLimit(t *testing.T) {
	port := newWorld(t, listen(t, echo), Options{Open: true}).proxyPort(t)
	const start, end = "CONNECT a.test:22 HTTP/1.0\r\nX: ", "\r\n\r\n"
	for size, want := range map[int]string{MaxHeader: " 200 ", MaxHeader + 1: " 431 "} {
		contains(t, say(must(net.Dial("tcp", port)), start+strings.Repeat("x", size-len(start+end))+end), want)
	}
}

func exchange(t *testing.T, conn net.Conn, request string) string {
	t.Helper()
	_, err := io.WriteString(conn, request)
	check(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.Status + ": " + string(body)
}

func TestEachPlainRequestIsChecked(t *testing.T) {
	w := newWorld(t, web(t, describe), Options{Rules: rules(t, "a.test")})
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	session := must(yamux.Client(must(net.Dial("tcp", listen(t, func(conn net.Conn) {
		w.ServeProxy(must(must(yamux.Server(conn, config)).Accept()), "test")
	}))), config))
	defer session.Close()
	for _, conn := range []net.Conn{must(net.Dial("tcp", w.proxyPort(t))), must(session.Open())} {
		for _, c := range [][2]string{
			{"POST http://a.test/a%2Fb?c;d HTTP/1.1\r\nHost: b.test\r\nContent-Length: 2\r\n\r\nhi", "200 OK: a.test /a%2Fb?c;d hi"},
			{"GET http://b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "403 Forbidden"},
			{"GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n", "200 OK"},
		} {
			contains(t, exchange(t, conn, c[0]), c[1])
		}
		conn.Close()
	}
}

func FuzzSOCKSNeedsTheWholeRequest(f *testing.F) {
	f.Add([]byte(socksHello + "\x05\x01\x00\x03\x01a\x00\x16"))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewReader(data)
		if _, _, err := socksHandshake(in, io.Discard); err == nil {
			if _, _, err := socksHandshake(bytes.NewReader(data[:len(data)-in.Len()-1]), io.Discard); err == nil {
				t.Error("a cut request was accepted")
			}
		}
	})
}
