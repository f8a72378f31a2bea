//go:build unix

package tree

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// sparse makes a file that has the letter x at each of the offsets, and holes elsewhere.
func sparse(t *testing.T, path string, size int64, offsets ...int64) {
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	must(t, file.Truncate(size))
	for _, offset := range offsets {
		_, err := file.WriteAt([]byte("x"), offset)
		must(t, err)
	}
}

func TestHashDependsOnContentAlone(t *testing.T) {
	const size = hashedZeros + 9*blockSize + 5
	random, seen := rand.New(rand.NewPCG(1, 2)), map[[32]byte][]int64{}
	for _, offsets := range [][]int64{
		nil, {0}, {size - 1}, {size - 6},
		{hashedZeros + 2*blockSize}, {hashedZeros + 3*blockSize}, {7, hashedZeros + 3*blockSize},
	} {
		root := t.TempDir()
		sparse(t, root+"/f", size, offsets...)
		content, err := os.ReadFile(root + "/f")
		must(t, err)
		pieces := NewHasher()
		for piece := range slices.Chunk(content, 1+random.IntN(3*blockSize)) {
			_, _ = pieces.Write(piece)
		}
		hash := scan(t, root, nil).Find("f").Hash
		if hash != HashOf(content) || hash != pieces.Sum() {
			t.Errorf("with data at %v, the hash depends on how the file is read", offsets)
		}
		if other, taken := seen[hash]; taken {
			t.Errorf("data at %v and at %v hash alike", offsets, other)
		}
		seen[hash] = offsets
	}
	mostZeros := make([]byte, hashedZeros+blockSize-1)
	for _, content := range [][]byte{nil, bytes.Repeat([]byte("ab"), blockSize+1), mostZeros} {
		if HashOf(content) != sha256.Sum256(content) {
			t.Errorf("the hash of %d bytes is not their SHA-256", len(content))
		}
	}
}

func TestContentUnderAnEarlierVersionsHashIsRestored(t *testing.T) {
	const size = 2 * hashedZeros
	root, model := t.TempDir(), t.TempDir()
	sparse(t, model+"/f", size, size-1)
	content, err := os.ReadFile(model + "/f")
	must(t, err)
	steps := toward(t, root, model)
	steps[0].Changes[0].New.Hash = sha256.Sum256(content)
	sparse(t, model+"/f", size, size-2)
	if Apply(t.TempDir(), "the test", steps, nil) == nil {
		t.Fatal("other content passed")
	}
	sparse(t, model+"/f", size, size-1)
	must(t, Apply(t.TempDir(), "the test", steps, nil))
	same(t, scan(t, model, nil), scan(t, root, nil))
}

func TestSavedSize(t *testing.T) {
	m, file := scan(t, write(t, t.TempDir(), "a/b=1", "c=2"), nil), t.TempDir()+"/manifest"
	must(t, m.Save(file))
	if info, err := os.Stat(file); err != nil || info.Size() != m.SavedSize() {
		t.Errorf("saved %v (%v), want %d bytes", info, err, m.SavedSize())
	}
}
