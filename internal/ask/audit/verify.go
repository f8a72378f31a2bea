package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// Report is the outcome of [Verify].
type Report struct {
	OK bool `json:"ok"`
	// Records counts the sound records before any problem.
	Records int `json:"records"`
	// Seq and Head are the number and hash of the last of them.
	Seq     uint64   `json:"seq"`
	Head    string   `json:"head"`
	Problem *Problem `json:"problem,omitempty"`
}

// Problem is the first thing wrong with a log.
type Problem struct {
	// File, Line and Seq say where which record should be. They are empty for
	// a problem that has no such place.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Seq    uint64 `json:"seq,omitempty"`
	Reason string `json:"reason"`
}

// Verify checks the log in dir. A hash in kept, unless empty, must be in the chain.
// Damage is in the report; an error means that the log could not be looked at.
func Verify(ctx context.Context, dir, kept string) (Report, error) {
	s, err := takeSnapshot(ctx, dir)
	if err != nil {
		return Report{}, err
	}
	defer s.close()
	v := verifier{head: s.head, kept: kept, found: kept == ""}
	problem := v.check(s)
	return Report{OK: problem == nil, Records: v.records, Seq: v.at.seq, Head: v.at.hash, Problem: problem}, nil
}

type verifier struct {
	head    head
	at      link
	records int
	kept    string
	found   bool
}

func (v *verifier) check(s *snapshot) *Problem {
	if s.headErr != nil {
		return &Problem{File: headName, Reason: s.headErr.Error()}
	}
	v.moveTo(v.head.starts[0])
	for i, p := range s.parts {
		end := v.head.end
		if i+1 < len(v.head.starts) {
			end = v.head.starts[i+1]
		}
		if line, err := v.checkFile(p, end); err != nil {
			return &Problem{File: p.name, Line: line, Seq: v.at.seq + 1, Reason: err.Error()}
		}
	}
	if len(s.foreign) > 0 {
		return &Problem{File: s.foreign[0], Reason: "the file is not part of the chain"}
	}
	if !v.found {
		return &Problem{Reason: "the hash " + v.kept + " is not in the chain: " +
			"the log was rewritten or cut, or that record was rotated out"}
	}
	return nil
}

// checkFile follows the chain through a file, which must reach end.
func (v *verifier) checkFile(p part, end link) (lineNumber int, err error) {
	lineNumber = 1
	if errors.Is(p.err, fs.ErrNotExist) {
		return lineNumber, errors.New("the file was removed")
	}
	if p.err != nil {
		return lineNumber, p.err
	}
	err = eachLine(p.content, func(line []byte) error {
		r, err := v.at.follow(line)
		switch {
		case err != nil:
			return err
		case r.Kind == KindDamage:
			return fmt.Errorf("a run found that %s, so records before this one may be gone", r.Reason)
		case r.Seq == end.seq && r.Hash != end.hash:
			return errors.New("the record is not the one that the head names, so the chain was rewritten")
		}
		v.moveTo(r.link())
		v.records++
		lineNumber++
		return nil
	})
	if err == nil && v.at.seq < end.seq {
		err = fmt.Errorf("the file should go on to record %d, so its tail was cut", end.seq)
	}
	return lineNumber, err
}

func (v *verifier) moveTo(l link) {
	v.at, v.found = l, v.found || l.hash == v.kept
}
