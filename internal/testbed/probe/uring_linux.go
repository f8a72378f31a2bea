package main

import (
	"encoding/binary"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/io_uring.h.
const (
	uringOpConnect = 16
	uringOpOpenat  = 18
	uringGetEvents = 1
	uringOffSQEs   = 0x10000000
)

type uringParams struct {
	sqEntries, cqEntries uint32
	_                    [8]uint32
	sq                   struct {
		_, tail uint32
		_       [8]uint32
	}
	cq struct {
		_    [5]uint32
		cqes uint32
		_    [4]uint32
	}
}

type uringEntry struct {
	opcode          uint8
	_               [3]uint8
	fd              int32
	offset, address uint64
	length, flags   uint32
	_               [4]uint64
}

func init() {
	operations["uring-create"] = func(a []string) error {
		path := []byte(a[0] + "\x00")
		return writeTo(submit(uringEntry{
			opcode: uringOpOpenat, fd: unix.AT_FDCWD, length: 0o644, flags: unix.O_WRONLY | unix.O_CREAT,
		}, path))
	}
	operations["uring-connect"] = func(a []string) error {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		address := append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), a[0]+"\x00"...)
		entry := uringEntry{opcode: uringOpConnect, fd: int32(fd), offset: uint64(len(address))}
		if _, err := submit(entry, address); err != nil {
			return err
		}
		return writeTo(fd, nil)
	}
}

// submit runs one request, whose address field points at argument, on a new ring.
func submit(entry uringEntry, argument []byte) (int, error) {
	var pinner runtime.Pinner
	pinner.Pin(&argument[0])
	defer pinner.Unpin()
	entry.address = uint64(uintptr(unsafe.Pointer(&argument[0])))

	var params uringParams
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0)
	if errno != 0 {
		return 0, errno
	}
	const access = unix.PROT_READ | unix.PROT_WRITE
	ring, err := unix.Mmap(int(fd), 0, int(params.cq.cqes+16*params.cqEntries), access, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	entries, err := unix.Mmap(int(fd), uringOffSQEs, int(unsafe.Sizeof(entry)), access, unix.MAP_SHARED)
	if err != nil {
		return 0, err
	}
	*(*uringEntry)(unsafe.Pointer(&entries[0])) = entry
	binary.NativeEndian.PutUint32(ring[params.sq.tail:], 1)
	if _, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, fd, 1, 1, uringGetEvents, 0, 0); errno != 0 {
		return 0, errno
	}
	result := int32(binary.NativeEndian.Uint32(ring[params.cq.cqes+8:]))
	if result < 0 {
		return 0, unix.Errno(-result)
	}
	return int(result), nil
}
