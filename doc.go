// Package cordon runs a command in a sandbox, much as os/exec runs it on the host.
//
//	cmd := cordon.Command("go", "test", "./...")
//	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
//	err := cmd.Run()
//
// By default the command reads the host but not its secrets, writes only the
// current folder and private temp and cache folders, and has no network. Set
// [Cmd.Options] to change that. The user's config files and CORDON_* variables
// apply too, as they do to the cordon command. Use [NewPlan] to see what a set
// of options means without running anything, [NewSandbox] for a sandbox that
// stays up, [Agent] for a whole agent, and [Batch] for many jobs.
//
// Everything works for this process, by its environment and current folder. To
// work for someone or somewhere else, give a [Caller]. That also has the waiting
// questions, the saved grants and the audit log.
//
// On Linux the sandbox is built by a second copy of the calling program, which
// this package takes over while it is initialised. Nothing has to be installed
// or called, but the init functions of packages that come earlier run again.
//
// The exported API stays compatible from one release to the next. Packages
// under internal do not.
package cordon
