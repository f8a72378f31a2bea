package qemu

func olderCalls() []uint32 { return nil }
