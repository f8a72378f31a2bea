package toolgate

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy/toolrules"
)

// responses reads OpenAI's Responses. A refused item becomes a message in the same place.
type responses struct {
	*reply
	open []*openItem
	// verdicts holds the refusal of each decided call, or "", for the summaries that repeat it.
	verdicts map[fingerprint]string
}

type fingerprint [sha256.Size]byte

// An openItem is a call that has been announced, and is not done.
type openItem struct {
	index  int
	id     string
	added  Call
	pieces strings.Builder
	// stated holds what events gave as the whole of the arguments.
	stated []string
	events []*event
}

// callOf reads an item that the agent would act on. The API itself runs the other kinds.
func callOf(item *value) (call Call, mark fingerprint, isCall bool) {
	switch kind := item.get("type").text(); {
	case kind == "function_call":
		call = Call{item.get("name").text(), item.get("arguments").text()}
	case kind == "custom_tool_call":
		call = Call{item.get("name").text(), item.get("input").text()}
	case kind == "tool_search_call" && item.get("execution").text() == "server":
		return call, mark, false
	case strings.HasSuffix(kind, "_call") &&
		!toolrules.Among(kind, "web_search_call file_search_call code_interpreter_call image_generation_call mcp_call"):
		input := cmp.Or(item.get("action"), item.get("operation"), item.get("arguments"))
		call = Call{strings.TrimSuffix(kind, "_call"), input.String()}
	default:
		return call, mark, false
	}
	return call, sha256.Sum256(fmt.Appendf(nil, "%q%q%q", item.get("call_id").text(), call.Name, call.Arguments)), true
}

func messageID(mark fingerprint) string { return fmt.Sprintf(`"msg_%x"`, mark[:24]) }

func textPart(text string) string {
	return `{"type":"output_text","text":` + quote(text) + `,"annotations":[]}`
}

func messageItem(mark fingerprint, status, content string) string {
	return `{"type":"message","id":` + messageID(mark) + `,"role":"assistant","status":"` + status +
		`","content":[` + content + `]}`
}

func (r *responses) whole(response *value) (err error) {
	seen := map[fingerprint]bool{}
	for _, item := range response.get("output").items() {
		call, mark, isCall := callOf(item)
		if !isCall {
			continue
		}
		refusal, known := r.verdicts[mark]
		if !known || seen[mark] {
			if refusal, err = r.decide(call, item); err != nil {
				return err
			}
		}
		if r.verdicts[mark], seen[mark] = refusal, true; refusal != "" {
			item.become(messageItem(mark, "completed", textPart(refusal)))
		}
	}
	return nil
}

func (r *responses) event(e *event) error {
	kind, err := e.kind()
	if err != nil {
		return err
	}
	if toolrules.Among(kind, "error response.completed response.incomplete response.failed") {
		for _, o := range r.open {
			abandon(o.events)
		}
		r.open = nil
	}
	if err := r.whole(e.root.get("response")); err != nil {
		return err
	}
	item := e.root.get("item")
	index, id := e.root.get("output_index").index(), cmp.Or(item.get("id").text(), e.root.get("item_id").text())
	call, mark, isCall := callOf(item)
	isPiece := strings.HasPrefix(kind, "response.function_call_arguments.") ||
		strings.HasPrefix(kind, "response.custom_tool_call_input.")
	o, err := r.find(index, id, isCall || isPiece)
	switch {
	case err != nil:
		return err
	case isCall && kind == "response.output_item.done":
		return r.finish(cmp.Or(o, &openItem{index: index, added: call}), e, call, mark)
	case isCall && kind == "response.output_item.added" && o == nil && len(r.open) < maxCalls:
		e.waits, r.open = true, append(r.open, &openItem{index: index, id: id, added: call, events: []*event{e}})
	case isCall || isPiece && o == nil:
		return errors.New("a piece of a tool call is out of place")
	case o != nil:
		o.events = append(o.events, e)
		if isPiece {
			o.pieces.WriteString(e.root.get("delta").text())
			o.stated = append(o.stated, e.root.get("arguments").text(), e.root.get("input").text())
		}
	}
	return nil
}

// find returns the open call that an event is about, or nil.
func (r *responses) find(index int, id string, aboutCall bool) (*openItem, error) {
	for _, o := range slices.Backward(r.open) {
		byIndex, byID := index != noIndex && o.index != noIndex, id != "" && o.id != ""
		sameIndex, sameID := byIndex && index == o.index, byID && id == o.id
		if byIndex && byID && sameIndex != sameID {
			return nil, errors.New("an event has the index of one item and the id of another")
		}
		if sameIndex || sameID || aboutCall && !byIndex && !byID {
			return o, nil
		}
	}
	return nil, nil
}

func (r *responses) finish(o *openItem, done *event, call Call, mark fingerprint) error {
	// Some agents add up the pieces, and some read the finished item.
	differs := func(arguments string) bool { return arguments != "" && arguments != call.Arguments }
	first := o.added.Arguments
	if toolrules.Among(first, "{} null") ||
		!toolrules.Among(done.root.get("item").get("type").text(), "function_call custom_tool_call") {
		first = ""
	}
	if o.added.Name != call.Name || differs(first+o.pieces.String()) || slices.ContainsFunc(o.stated, differs) {
		return errors.New("a tool call differs from its pieces")
	}
	sequence := max(done.root.get("sequence_number").index(), 0)
	refusal, err := r.decide(call, done.root)
	if err != nil {
		return err
	}
	if r.verdicts[mark] = refusal; refusal != "" {
		at := fmt.Sprintf(`"sequence_number":%d,"output_index":%d`, sequence, max(o.index, 0))
		in := at + `,"item_id":` + messageID(mark) + `,"content_index":0`
		refusal = typedEvent("response.output_item.added", `%s,"item":%s`, at, messageItem(mark, "in_progress", "")) +
			typedEvent("response.content_part.added", `%s,"part":%s`, in, textPart("")) +
			typedEvent("response.output_text.delta", `%s,"delta":%s,"logprobs":[]`, in, quote(refusal)) +
			typedEvent("response.output_text.done", `%s,"text":%s,"logprobs":[]`, in, quote(refusal)) +
			typedEvent("response.content_part.done", `%s,"part":%s`, in, textPart(refusal)) +
			typedEvent("response.output_item.done", `%s,"item":%s`, at,
				messageItem(mark, "completed", textPart(refusal)))
	}
	release(append(o.events, done), refusal)
	r.open = slices.DeleteFunc(r.open, func(other *openItem) bool { return other == o })
	return nil
}

func (r *responses) end() error {
	if len(r.open) > 0 {
		return errUnfinished
	}
	return nil
}

// heartbeat is an event, because Codex does not count a comment as a sign of life.
func (r *responses) heartbeat() string { return formatEvent("keepalive", `{"type":"keepalive"}`) }

func (r *responses) failure(message string) string {
	return typedEvent("response.failed",
		`"response":{"status":"failed","output":[],"error":{"code":"invalid_prompt","message":%s}}`, quote(message))
}
