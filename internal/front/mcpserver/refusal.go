//go:build unix

package mcpserver

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// refusal is the answer to a message that the SDK cannot be given. A nil id is written as null.
func refusal(id json.RawMessage, code int64, message string) []byte {
	encoded, _ := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{"2.0", id, jsonrpc.Error{Code: code, Message: message}})
	return encoded
}

// requestID finds the id of a broken request, so that its client does not wait for ever.
// Clients put it before the parameters, where start has it, or last, where end has.
func requestID(start, end []byte) (id json.RawMessage) {
	const enough = 4 << 10
	decoder := json.NewDecoder(bytes.NewReader(start[:min(len(start), enough)]))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	isRequest := false
	for decoder.More() {
		var value json.RawMessage
		key, err := decoder.Token()
		if isRequest = isRequest || key == "method"; err != nil || decoder.Decode(&value) != nil {
			break
		}
		if key == "id" {
			id = value
		}
	}
	const member = `"id":`
	if at := bytes.LastIndex(end, []byte(member)); id == nil && at >= 0 {
		id = bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(end[at+len(member):]), []byte("}")))
	}
	// The id of a broken answer belongs to one of the server's own requests.
	if !isRequest || !json.Valid(id) || !bytes.ContainsAny(id[:1], `"-0123456789`) {
		return nil
	}
	return id
}
