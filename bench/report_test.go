//go:build linux

package main

import (
	"io"
	"testing"
	"time"
)

func TestVerdict(t *testing.T) {
	for _, test := range []struct {
		subject time.Duration
		target  float64
		missed  bool
	}{{200, 2, false}, {201, 2, true}, {900, 0, false}} {
		report := newReport(io.Discard)
		report.add(row{subject: test.subject, baseline: 100, target: test.target})
		if err := report.verdict(); (err != nil) != test.missed {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
