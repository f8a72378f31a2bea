package audit

import (
	"context"
	"slices"
	"time"
)

// Filter chooses records. The zero value chooses all.
type Filter struct {
	Sandbox string
	Kinds   []Kind
	// Since and Until are inclusive.
	Since, Until time.Time
}

func (f Filter) matches(r Record) bool {
	return (f.Sandbox == "" || r.Sandbox == f.Sandbox) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, r.Kind)) &&
		(f.Since.IsZero() || !r.Time.Before(f.Since)) &&
		(f.Until.IsZero() || !r.Time.After(f.Until))
}

// Read gives each record that matches to visit, oldest first, until that fails or ctx ends.
// It counts the lines and files that it could not read, and does not check the chain.
func Read(ctx context.Context, dir string, filter Filter, visit func(Record) error) (skipped int, err error) {
	s, err := takeSnapshot(ctx, dir)
	if err != nil {
		return 0, err
	}
	defer s.close()
	for _, p := range s.parts {
		if p.err != nil {
			skipped++
			continue
		}
		err := eachLine(p.content, func(line []byte) error {
			switch r, err := decode(line); {
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				skipped++
			case filter.matches(r):
				return visit(r)
			}
			return nil
		})
		if err != nil {
			return skipped, err
		}
	}
	return skipped + len(s.foreign), nil
}
