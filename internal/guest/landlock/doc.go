// Package landlock turns a policy into a Landlock ruleset, for hosts without
// user namespaces. The ruleset lets commands write only to the sandbox's
// private folders: the deputy makes all other writes.
//
// It calls the kernel directly, since go-landlock restricts every thread of a
// process, and the deputy's threads must stay free.
package landlock
