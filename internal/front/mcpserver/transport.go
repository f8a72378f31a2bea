//go:build unix

package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

const (
	maxLine  = 16 << 20
	maxBatch = 1000
)

// lines carries JSON-RPC, a message on each line. The SDK's transport ends at the first
// bad line, and the sandbox with it. This one answers with an error and reads on.
type lines struct {
	in  io.Reader
	out io.Writer

	messages chan jsonrpc.Message
	// ended says why messages was closed.
	ended   error
	closed  chan struct{}
	closing sync.Once

	mu sync.Mutex
	// open has each call that is not yet answered.
	open map[jsonrpc.ID]*reply
}

// reply gathers the answers to one line.
type reply struct {
	isBatch bool
	answers [][]byte
	missing int
}

// Connect implements mcp.Transport.
func (l *lines) Connect(context.Context) (mcp.Connection, error) {
	l.messages, l.closed, l.open = make(chan jsonrpc.Message), make(chan struct{}), map[jsonrpc.ID]*reply{}
	go func() {
		l.ended = l.receive(bufio.NewReaderSize(l.in, 64<<10))
		close(l.messages)
	}()
	return l, nil
}

func (l *lines) SessionID() string { return "" }

func (l *lines) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, more := <-l.messages:
		if !more {
			return nil, l.ended
		}
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) receive(in *bufio.Reader) error {
	for {
		line, end, readErr := readLine(in)
		messages, err := l.admit(line, end)
		if err != nil {
			return err
		}
		for _, message := range messages {
			select {
			case l.messages <- message:
			case <-l.closed:
				return io.EOF
			}
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns the next line. Of one that is too long it returns the start, and its last bytes as end.
func readLine(in *bufio.Reader) (line, end []byte, err error) {
	const kept = 256
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = in.ReadSlice('\n')
		if part = bytes.TrimSuffix(part, []byte("\n")); end == nil && len(line)+len(part) <= maxLine {
			line = append(line, part...)
			continue
		}
		if end == nil {
			end = bytes.Clone(line[max(len(line)-kept, 0):])
		}
		end = append(end[:copy(end, end[max(len(end)-kept, 0):])], part...)
	}
	return line, end, err
}

// admit returns the sound messages of a line, and sees to it that the others are answered.
func (l *lines) admit(line, end []byte) (messages []jsonrpc.Message, err error) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(textfile.ByteOrderMark)))
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case end != nil:
		tooLong := "the message is larger than the limit of " + textfile.Size(maxLine)
		return nil, l.send(refusal(requestID(line, end), jsonrpc.CodeInvalidRequest, tooLong))
	case len(line) == 0:
		return nil, nil
	case !json.Valid(line):
		return nil, l.send(refusal(requestID(line, line), jsonrpc.CodeParseError, "the line is not one JSON value"))
	}
	r, items := &reply{isBatch: line[0] == '['}, []json.RawMessage{line}
	if r.isBatch {
		if items, err = splitBatch(line); err != nil {
			return nil, l.send(refusal(nil, jsonrpc.CodeInvalidRequest, err.Error()))
		}
	}
	for _, item := range items {
		message, err := jsonrpc.DecodeMessage(item)
		if err != nil {
			cause := "the message is not valid JSON-RPC 2.0, or is nested too deeply"
			r.answers = append(r.answers, refusal(requestID(item, item), jsonrpc.CodeInvalidRequest, cause))
			continue
		}
		if call, isRequest := message.(*jsonrpc.Request); isRequest && call.IsCall() {
			if l.open[call.ID] != nil {
				// With its id, this would pass for the answer to the earlier call.
				r.answers = append(r.answers, refusal(nil, jsonrpc.CodeInvalidRequest, "that id's call is under way"))
				continue
			}
			l.open[call.ID] = r
			r.missing++
		}
		messages = append(messages, message)
	}
	return messages, l.sendIfWhole(r)
}

func splitBatch(line []byte) (items []json.RawMessage, err error) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	for _, err = decoder.Token(); err == nil && decoder.More() && len(items) <= maxBatch; {
		var item json.RawMessage
		err = decoder.Decode(&item)
		items = append(items, item)
	}
	if err == nil && (len(items) == 0 || len(items) > maxBatch) {
		err = fmt.Errorf("a batch holds 1 to %d messages", maxBatch)
	}
	return items, err
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	encoded, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	answer, isAnswer := message.(*jsonrpc.Response)
	if !isAnswer || l.open[answer.ID] == nil {
		return l.send(encoded)
	}
	r := l.open[answer.ID]
	delete(l.open, answer.ID)
	r.answers, r.missing = append(r.answers, encoded), r.missing-1
	return l.sendIfWhole(r)
}

func (l *lines) sendIfWhole(r *reply) error {
	switch {
	case r.missing > 0 || len(r.answers) == 0:
		return nil
	case r.isBatch:
		return l.send(slices.Concat([]byte("["), bytes.Join(r.answers, []byte(",")), []byte("]")))
	}
	return l.send(r.answers[0])
}

func (l *lines) send(line []byte) error {
	_, err := l.out.Write(append(line, '\n'))
	return err
}
