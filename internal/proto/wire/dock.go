package wire

// Dock is where an engine attaches the host's paths to a container that outlives
// the sandbox. It is in memory, so nothing of it survives a restart.
const Dock = "/dev/.cordon"

// TidyArgument has a guest undo the Binds of one that died, and do nothing else.
const TidyArgument = "tidy"

// Bind shows From, which is beneath Dock, at To. With no From it shows something empty.
type Bind struct {
	From, To         string
	Folder, Writable bool
}
