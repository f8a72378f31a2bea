package wire

import (
	"bufio"
	"errors"
	"strings"
)

// Greeting is the first thing that a guest writes where an engine carries the
// stream. Its number changes with the protocol, since that guest may be a
// separate program.
const Greeting = greetingStart + "1\n"

const greetingStart = "cordon guest, protocol "

// ErrOtherVersion is a guest from another release.
var ErrOtherVersion = errors.New("cordon-guest speaks another version of the protocol")

// AwaitGreeting reads up to the end of the greeting, past what an engine may print first.
func AwaitGreeting(stream *bufio.Reader) error {
	const maxLines = 1000
	for range maxLines {
		line, err := stream.ReadSlice('\n')
		switch text := string(line); {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return err
		case strings.HasSuffix(text, Greeting):
			return nil
		case strings.Contains(text, greetingStart):
			return ErrOtherVersion
		}
	}
	return errors.New("what was started is not cordon-guest")
}
