package toolgate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy/toolrules"
)

// chat reads Chat Completions. Nothing marks the end of one streamed call, so
// all are decided when their choices finish.
type chat struct {
	*reply
	calls []*chatCall
	// waiting holds the events since the first piece of a call, but for plain text.
	waiting []*event
	// unfinished holds the choices that have calls, and no finish reason yet.
	unfinished []int
	decided    bool
}

type chatCall struct {
	choice, index int
	id, name      string
	arguments     strings.Builder
	pieces        []piece
}

// A piece is a part of a call, in a delta or a message.
type piece struct{ holder, part *value }

func piecesOf(holder *value) []piece {
	var pieces []piece
	for _, part := range append(holder.get("tool_calls").items(), holder.get("function_call")) {
		if part.present() {
			pieces = append(pieces, piece{holder, part})
		}
	}
	return pieces
}

func (p piece) read() Call {
	function, custom := p.part.get("function"), p.part.get("custom")
	switch {
	case p.part == p.holder.get("function_call"):
		function = p.part
	case function.present() && custom.present():
		p.part.doc.doubt = errors.New("a tool call is of two kinds")
	case custom.present():
		return Call{custom.get("name").text(), custom.get("input").text()}
	}
	return Call{function.get("name").text(), function.get("arguments").text()}
}

func (p piece) remove() {
	dropValue(p.holder, p.part)
	if dropValue(p.holder.get("tool_calls"), p.part) {
		p.holder.remove("tool_calls")
	}
}

func (c *chat) whole(root *value) error {
	for _, choice := range root.get("choices").items() {
		message, left := choice.get("message"), false
		pieces, text := piecesOf(message), ""
		for _, p := range pieces {
			refusal, err := c.decide(p.read(), root)
			if err != nil {
				return err
			}
			if text, left = text+refusal, left || refusal == ""; refusal != "" {
				p.remove()
			}
		}
		if text == "" {
			continue
		}
		if content := message.get("content"); content.is('"') {
			text = strings.TrimLeft(content.text()+"\n", "\n") + text
		}
		message.set("content", quote(text))
		if !left {
			mendFinish(choice)
		}
	}
	return nil
}

func mendFinish(choice *value) {
	if reason := choice.get("finish_reason"); toolrules.Among(reason.text(), "tool_calls function_call") {
		reason.become(`"stop"`)
	}
}

func choiceIndex(choice *value) int { return max(choice.get("index").index(), 0) }

func (c *chat) event(e *event) error {
	if err := c.whole(e.root); err != nil {
		return err
	}
	if e.root.get("error").present() {
		abandon(c.waiting)
		c.calls, c.waiting, c.unfinished, c.decided = nil, nil, nil, true
	}
	for _, choice := range e.root.get("choices").items() {
		index := choiceIndex(choice)
		for _, p := range piecesOf(choice.get("delta")) {
			if err := c.add(index, p); err != nil {
				return err
			}
			e.waits = true
		}
		if choice.get("finish_reason").text() != "" && len(c.calls) > 0 {
			e.waits, c.unfinished = true, slices.DeleteFunc(c.unfinished, func(i int) bool { return i == index })
		}
	}
	if e.overtakes = !e.waits; e.waits {
		c.waiting = append(c.waiting, e)
	}
	if len(c.unfinished) > 0 || e.root.doc.doubt != nil {
		return e.root.doc.doubt
	}
	return c.end()
}

func (c *chat) add(choice int, p piece) error {
	if c.decided {
		return errors.New("a piece of a tool call comes after the end")
	}
	index, id, read := p.part.get("index").index(), p.part.get("id").text(), p.read()
	var call *chatCall
	for _, earlier := range c.calls {
		// Some servers give no index, and then a new id starts a new call.
		if earlier.choice == choice && earlier.index == index && (index != noIndex || id == "" || id == earlier.id) {
			call = earlier
		}
	}
	if call == nil {
		if len(c.calls) == maxCalls {
			return errTooManyCalls
		}
		call = &chatCall{choice: choice, index: index, id: id}
		c.calls, c.unfinished = append(c.calls, call), append(c.unfinished, choice)
	}
	// Some agents join the pieces of a name, and some keep the last.
	if call.name = cmp.Or(call.name, read.Name); read.Name != "" && read.Name != call.name {
		return errors.New("a tool call has two names")
	}
	call.arguments.WriteString(read.Arguments)
	call.pieces = append(call.pieces, p)
	return nil
}

func (c *chat) end() error {
	if len(c.calls) == 0 {
		return nil
	}
	released, refused, texts := map[int]int{}, map[int]bool{}, ""
	for _, call := range c.calls {
		refusal, err := c.decide(Call{call.name, call.arguments.String()}, nil)
		if err != nil {
			return err
		}
		for _, p := range call.pieces {
			if refusal != "" {
				p.remove()
			} else if index := p.part.get("index"); refused[call.choice] && index != nil {
				index.become(strconv.Itoa(released[call.choice]))
			}
		}
		if refusal == "" {
			released[call.choice]++
		} else {
			refused[call.choice], texts = true, texts+textChunk(c.waiting[0].root, call.choice, refusal)
		}
	}
	for _, e := range c.waiting {
		for _, choice := range e.root.get("choices").items() {
			if index := choiceIndex(choice); refused[index] && released[index] == 0 {
				mendFinish(choice)
			}
		}
	}
	release(c.waiting, "")
	c.waiting[0].before = texts
	c.calls, c.waiting, c.unfinished, c.decided = nil, nil, nil, true
	return nil
}

// textChunk writes an event of the same completion as like.
func textChunk(like *value, choice int, text string) string {
	chunk := &value{doc: &document{}, raw: like.raw, members: slices.Clone(like.members)}
	chunk.remove("usage")
	choices := fmt.Sprintf(`[{"index":%d,"delta":{"role":"assistant","content":%s},"finish_reason":null}]`,
		choice, quote(text))
	chunk.set("choices", choices)
	return formatEvent("", chunk.String())
}

func (c *chat) heartbeat() string { return ": held by cordon\n\n" }

func (c *chat) failure(message string) string {
	return formatEvent("", `{"error":{"type":"invalid_request_error","message":`+quote(message)+`}}`)
}
