//go:build unix

package mcpserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

// answerAll reads input to its end, then answers each call, and returns what was written.
func answerAll(t *testing.T, input string) string {
	var out bytes.Buffer
	connection, err := (&lines{in: strings.NewReader(input), out: &out}).Connect(t.Context())
	var calls []jsonrpc.ID
	for err == nil {
		var message jsonrpc.Message
		message, err = connection.Read(t.Context())
		if call, isRequest := message.(*jsonrpc.Request); isRequest && call.IsCall() {
			calls = append(calls, call.ID)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	for _, id := range calls {
		if err := connection.Write(t.Context(), &jsonrpc.Response{ID: id, Result: json.RawMessage("{}")}); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestEachLineGetsItsAnswer(t *testing.T) {
	const pong, notification = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","method":"a"}`
	for input, want := range map[string]string{
		"\n\r\n" + ping: pong + "\n",
		ping + strings.Repeat(" ", maxLine-len(ping)) + "\n":   pong + "\n",
		ping + strings.Repeat(" ", maxLine-len(ping)+1) + "\n": `"id":1,"error"`,
		"[" + notification + "," + ping + "]":                  "[" + pong + "]\n",
		ping + "\n" + ping:                                     `under way"}}` + "\n" + pong,
		"[" + strings.Repeat("0,", maxBatch) + "0]":            "1 to 1000 messages",
		`{"jsonrpc":"2.0","id":1,"result":`:                    `"id":null,"error"`,
	} {
		if got := answerAll(t, input); !strings.Contains(got, want) {
			t.Errorf("%.80q: got %.200q, want %q", input, got, want)
		}
	}
}

func FuzzLines(f *testing.F) {
	for _, seed := range []string{
		ping, "[" + ping + ",1]", `{"method":"a","params":{,"id": "b"}`, `{"id":{},"method":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		got := answerAll(t, input+"\n"+`{"jsonrpc":"2.0","id":"the last","method":"ping"}`)
		for line := range strings.Lines(got) {
			if !json.Valid([]byte(line)) {
				t.Errorf("%q is not JSON", line)
			}
		}
		if !strings.Contains(got, `"id":"the last","result"`) {
			t.Errorf("the call after it was not answered: %q", got)
		}
	})
}
