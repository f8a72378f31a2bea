package broker

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

func isWebSocket(h http.Header) bool {
	return strings.EqualFold(h.Get("Upgrade"), "websocket") && slices.Contains(listItems(h["Connection"]), "upgrade")
}

func markWebSocket(h http.Header) {
	h.Set("Connection", "Upgrade")
	h.Set("Upgrade", "websocket")
}

// relayWebSocket joins the two ends. It returns an error only if nothing has been written.
func (s *session) relayWebSocket(w http.ResponseWriter, r *http.Request, response *http.Response) error {
	server, ok := response.Body.(io.ReadWriteCloser)
	if !ok || !isWebSocket(r.Header) || !isWebSocket(response.Header) {
		return errors.New("the server switched to a protocol that is not brokered")
	}
	if s.scrubs() && response.Header.Get("Sec-WebSocket-Extensions") != "" {
		return errors.New("the server chose a WebSocket extension that cannot be checked for secrets")
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer client.Close()
	h := s.forms.scrubHeader(endToEnd(response.Header))
	markWebSocket(h)
	// A bufio.Writer keeps its first error for Flush.
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = h.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if buffered.Flush() == nil {
		s.join(client, buffered.Reader, server)
	}
	return nil
}

// join copies both ways until either end stops, which is all that an error can mean here.
func (s *session) join(client io.Writer, fromClient io.Reader, server io.ReadWriteCloser) {
	go func() {
		_, _ = io.Copy(server, fromClient)
		server.Close()
	}()
	if s.scrubs() {
		_ = scrubFrames(client, bufio.NewReader(server), s.forms)
	} else {
		_, _ = io.Copy(client, server)
	}
}
