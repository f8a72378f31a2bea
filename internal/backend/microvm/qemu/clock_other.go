//go:build unix && !amd64

package qemu

func clockWords() []string { return nil }
