//go:build unix

package logins

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// MaxEntries is how much of a base folder is listed.
const MaxEntries = 2048

// Listing is the entries of a folder, by name.
type Listing struct {
	Entries []fs.DirEntry
	// Whole is false if the folder may have more.
	Whole bool
}

// Listings remembers the folders that it has listed.
type Listings map[string]Listing

// Of lists up to MaxEntries of folder.
func (l Listings) Of(folder string) Listing {
	listing, known := l[folder]
	if !known {
		listing = list(folder, MaxEntries)
		l[folder] = listing
	}
	return listing
}

// list opens the folder itself, as os.Open makes five more calls to see if it can be polled.
func list(folder string, most int) Listing {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Listing{Whole: errors.Is(err, unix.ENOENT)}
	}
	dir := os.NewFile(uintptr(fd), folder)
	defer dir.Close()
	entries, err := dir.ReadDir(most)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return Listing{entries, len(entries) < most && (err == nil || errors.Is(err, io.EOF))}
}

func follow(link string) (string, fs.FileMode) {
	info, err := os.Stat(link)
	if err != nil {
		return link, fs.ModeIrregular
	}
	return paths.Real(link), info.Mode().Type()
}

type fileFacts struct {
	size                          int64
	isClosed, isPublic, isProgram bool
}

func look(path string) fileFacts {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return fileFacts{}
	}
	mode := stat.Mode
	return fileFacts{size: stat.Size, isClosed: mode&0o044 == 0, isPublic: mode&0o004 != 0, isProgram: mode&0o100 != 0}
}

// judgeContent reads only the start of a file. What follows could be anything.
func judgeContent(path string, size int64) secret.Evidence {
	enough := int64(8 << 10)
	if strings.HasSuffix(path, ".pem") {
		enough = 512 << 10 // a bundle of all public authorities
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return secret.None // a command cannot open it either
	}
	defer func() { _ = unix.Close(fd) }()
	start := make([]byte, min(size, enough))
	read, err := unix.Read(fd, start)
	evidence := secret.Content(string(start[:max(read, 0)]))
	if err != nil || size > enough {
		return max(evidence, secret.Unclear)
	}
	return evidence
}
