package wire

// Machine is the part of a set-up for a guest that is root in a kernel of its own.
type Machine struct {
	// Commands run with these ids.
	UID, GID int
	Groups   []int
	Hostname string
	// Env holds the variables of the image, if there is one.
	Env []string
	// Parts make up the file system, parents first.
	Parts []Part
}

// Part says how the files at a path, and beneath it, reach the machine.
type Part struct {
	Path string
	Kind PartKind
}

// PartKind is where a Part's files come from.
type PartKind uint8

// The kinds of parts.
const (
	// Live files are asked of the host at each use.
	Live PartKind = iota
	// Cached files are asked of the host once.
	Cached
	// InMemory files are the machine's own.
	InMemory
)
