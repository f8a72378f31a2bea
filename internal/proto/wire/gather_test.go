package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestGatheredWritesArriveWholeAndInOrder(t *testing.T) {
	sent := make([]byte, 16*mostGathered)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	far, near := io.Pipe()
	go func() {
		gathered, random := Gathered(near), rand.New(rand.NewPCG(1, 2))
		for rest := sent; len(rest) > 0; {
			// The caller may reuse its buffer at once.
			part := bytes.Clone(rest[:min(len(rest), random.IntN(1<<random.IntN(18)))])
			size, _ := gathered.Write(part)
			clear(part)
			rest = rest[size:]
		}
	}()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(far, got); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("the bytes differ, or: %v", err)
	}
}

func TestAGatheredWriterWaitsForItsReaderAndLearnsOfItsEnd(t *testing.T) {
	far, near := io.Pipe()
	go func() {
		_, _ = far.Read(make([]byte, 1))
		_ = far.Close()
	}()
	gathered := Gathered(near)
	// One batch may be on its way, and one waiting.
	for range 3 {
		if _, err := gathered.Write(make([]byte, mostGathered)); errors.Is(err, io.ErrClosedPipe) {
			return
		}
	}
	t.Error("writes piled up that nobody read")
}
