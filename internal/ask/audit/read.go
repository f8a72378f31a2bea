package audit

import (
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

// Read returns the records that match, oldest first, and how many lines and files
// it could not read. It does not check the chain.
func Read(dir string, filter Filter) (records []Record, skipped int, err error) {
	s, err := takeSnapshot(dir)
	if err != nil {
		return nil, 0, err
	}
	defer s.close()
	records = []Record{}
	for _, p := range s.parts {
		if p.err != nil {
			skipped++
			continue
		}
		err := eachLine(p.content, func(line []byte) error {
			if r, err := decode(line); err != nil {
				skipped++
			} else if filter.matches(r) {
				records = append(records, r)
			}
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return records, skipped + len(s.foreign), nil
}
