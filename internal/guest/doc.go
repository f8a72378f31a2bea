// Package guest is the inside half of a sandbox. It is the supervisor's own
// program, or cordon-guest, started under a special name. Importing this
// package is what makes a program answer to that name.
//
// The guest builds the wall, starts commands behind it, owns their terminals,
// and passes what they cannot do to the deputy. It ends, with every process of
// the sandbox, when its stream to the supervisor does.
package guest

// StdioName is the file name that starts a guest whose stream is its standard
// input and output.
const StdioName = "cordon-guest"

// StdioArgument, as the only argument, does what StdioName does. It is for a
// guest that is started by a program which cannot rename it.
const StdioArgument = "cordon:stdio-guest"
