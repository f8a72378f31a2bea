// Package deputy carries out, on a command's behalf, the calls that its wall
// refuses and its policy allows.
//
// A command cannot write to the host at all: its mounts are read-only, or
// Landlock stands in the way. Seccomp pauses each call that would change a
// file. The deputy copies the arguments once, works out the path, checks it,
// and acts on a handle that it opened by that same path with no link followed.
// So a command that misleads the deputy about its arguments gains nothing: the
// path that was checked is the path that is changed.
//
// Calls in the sandbox's private space go back to the kernel, which is safe
// whatever the caller does to its arguments, since the wall still stands.
// Where it does not (sockets, and modes under Landlock) nothing goes back.
package deputy
