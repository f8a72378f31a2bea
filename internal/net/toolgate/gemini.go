package toolgate

import (
	"errors"
	"slices"
)

// gemini reads generateContent, in which each event is like a whole reply and holds whole calls.
type gemini struct {
	*reply
	// signature was on a refused call. The API signs only the first of a turn, and wants it back.
	signature *value
}

func (g *gemini) whole(root *value) error {
	// The Code Assist API wraps its replies.
	candidates := slices.Concat(root.get("candidates").items(), root.get("response").get("candidates").items())
	for _, candidate := range candidates {
		for _, part := range candidate.get("content").get("parts").items() {
			if err := g.part(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *gemini) part(part *value) error {
	call, signature := part.get("functionCall"), part.get("thoughtSignature")
	if !call.present() {
		return nil
	}
	if call.get("partialArgs").present() || call.get("willContinue").is('t') {
		return errors.New("a call's arguments come in pieces")
	}
	refusal, err := g.decide(Call{call.get("name").text(), call.get("args").String()}, part)
	switch {
	case err != nil:
		return err
	case refusal != "":
		part.become(`{"text":` + quote(refusal) + `}`)
		if signature != nil {
			g.signature = signature
		}
	case g.signature != nil && signature == nil:
		part.set("thoughtSignature", g.signature.String())
		g.signature = nil
	}
	return nil
}

func (g *gemini) event(e *event) error { return g.whole(e.root) }

func (g *gemini) end() error { return nil }

// heartbeat is an empty line, because Google's SDK stalls at a comment.
func (g *gemini) heartbeat() string { return "\n" }

// failure is a last piece of text: in a stream, Google's SDK takes an error for an empty reply.
func (g *gemini) failure(message string) string {
	candidates := `"candidates":[{"content":{"role":"model","parts":[{"text":` + quote(message) +
		`}]},"finishReason":"STOP"}]`
	return formatEvent("", `{`+candidates+`,"response":{`+candidates+`}}`)
}
