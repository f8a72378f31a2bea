//go:build !unix

package gitrepo

func isOwn(string) bool { return true }
