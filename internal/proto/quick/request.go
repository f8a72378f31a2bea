// Package quick is the short way to run a command in a kept sandbox, for a
// client with no terminal: it hands its arguments and streams to the keeper,
// and waits. It imports next to nothing, so that it can run before the rest of
// the program has initialised.
//
//	client                               keeper
//	  |-- request, with descriptors 0 to 2 ->|  hangs up to decline
//	  |<-------------------------- accepted--|  from here on the command may have run
//	  |-- a signal's number ---------------->|
//	  |<----------------------- exit status--|
package quick

// Socket is the name of the keeper's socket in a sandbox's folder. It changes with the protocol.
const Socket = "quick1"

// MaxRequest bounds a request. A larger one takes the long way.
const MaxRequest = 128 << 10

// Request is a command, as a client was started with it.
type Request struct {
	Dir       string
	Args, Env []string
}

// A request is a list of strings, each after its kind and ended by a NUL, which none can hold.
const kindDir, kindArg, kindVariable = 'd', 'a', 'e'

// Encode returns the request as one message.
func Encode(r Request) (message []byte) {
	add := func(kind byte, texts ...string) {
		for _, text := range texts {
			message = append(append(append(message, kind), text...), 0)
		}
	}
	add(kindDir, r.Dir)
	add(kindArg, r.Args...)
	add(kindVariable, r.Env...)
	return message
}

// Decode undoes Encode.
func Decode(message []byte) (r Request, valid bool) {
	start := 0
	for end, c := range message {
		if c != 0 {
			continue
		}
		switch text := string(message[min(start+1, end):end]); message[start] {
		case kindDir:
			r.Dir = text
		case kindArg:
			r.Args = append(r.Args, text)
		case kindVariable:
			r.Env = append(r.Env, text)
		default:
			return Request{}, false
		}
		start = end + 1
	}
	return r, start == len(message) && len(r.Args) > 0
}
