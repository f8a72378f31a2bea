package cordon

import "time"

// Options says what a sandbox allows. Each field is the flag of the same name,
// and a zero field leaves the choice to the user's config or the default.
// Relative paths start at [Cmd.Dir].
type Options struct {
	// Workspace is the project's folder. The default is [Cmd.Dir].
	Workspace string
	// Backend is the kind of isolation. The default on Linux is "native".
	Backend string
	// Profile is the starting policy, such as "read-only" or "strict-open".
	// The default is "workspace-write".
	Profile string

	// Read paths are readable but not writable, and Write paths are both. Each
	// opens a secret or protected path that it names. Hide holds glob patterns,
	// relative to the workspace, for what can be neither read nor written.
	Read, Write, Hide []string
	// Mounts show a path under another name, each as FROM[:TO[:ro|rw]].
	Mounts []string
	// Sockets are the host's Unix sockets that the command may connect to.
	Sockets []string
	// SSHAgent allows the socket at $SSH_AUTH_SOCK.
	SSHAgent bool
	// Devices are devices, or folders of them, under /dev.
	Devices []string
	// NoWatch leaves only mounts, which run at bare speed but protect only the
	// paths that exist near the root of a writable folder.
	NoWatch bool

	// Net is "off", "allowlist" or "open". The default is the profile's.
	Net string
	// Env holds NAME=VALUE to set a variable, or NAME to pass in one that
	// would be dropped because it looks secret.
	Env []string

	// Memory, in bytes, limits all of the sandbox's processes together.
	Memory int64
	// CPUs limits their CPU time, in cores' worth.
	CPUs float64
	// Pids limits their number, threads included.
	Pids int
	// Timeout ends the command with exit code 124.
	Timeout time.Duration
}
