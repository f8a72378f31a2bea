// Package spawn starts the process of a native guest. It imports next to
// nothing, so that it can run before the rest of the program has initialised.
package spawn

// GuestName is the argv[0] that makes this program a guest. Its stream is
// descriptor 3, and descriptor 4 carries open files.
const GuestName = "cordon:guest"
