package wire

// Transfer turns its channel into the changes to one tree, for a guest that
// works on copies. Package mirror has the rest of that exchange.
type Transfer struct {
	// Path is the tree's root inside the sandbox.
	Path string
	// Skip has the other trees beneath it, relative to it.
	Skip []string
	// Out has the guest send its changes. Otherwise it takes the host's.
	Out bool
}

// Seal says that the guest has no deputy, and a network that it must close itself.
type Seal uint8

// The seals.
const (
	Unsealed Seal = iota
	// SealAnyhow may leave commands with no Internet socket at all.
	SealAnyhow
	// SealWithGateway must leave them a way to the gateway.
	SealWithGateway
)

// The arguments of a guest in a pod.
const (
	// PodArgument is for the guest that the exec stream leads to.
	PodArgument = "pod"
	// SealArgument has that guest take a network namespace of its own, if it can.
	SealArgument = "seal"
	// AnchorArgument is for the pod's first process, which becomes one on SIGUSR1.
	AnchorArgument = "anchor"
)
