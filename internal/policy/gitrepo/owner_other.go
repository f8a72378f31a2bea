//go:build !unix

package gitrepo

// IsOwn reports whether the user owns a path.
func IsOwn(string) bool { return true }
