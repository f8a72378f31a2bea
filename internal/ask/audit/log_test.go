//go:build unix

package audit

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, secrets ...string) *Log {
	t.Helper()
	l, err := Open(t.Context(), dir, secrets)
	must(t, err)
	return l
}

func fill(t testing.TB, l *Log, count int) {
	t.Helper()
	for i := range count {
		must(t, l.Append(Record{Kind: KindDenial, Target: "/file" + strconv.Itoa(i)}))
	}
}

func content(t testing.TB, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return data
}

func put(t testing.TB, dir, name string, data []byte) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
}

func all(t testing.TB, dir string) []Record {
	t.Helper()
	var records []Record
	_, err := Read(t.Context(), dir, Filter{}, func(r Record) error {
		records = append(records, r)
		return nil
	})
	must(t, err)
	return records
}

func intact(t testing.TB, dir string) Report {
	t.Helper()
	report, err := Verify(t.Context(), dir, "")
	must(t, err)
	if !report.OK {
		t.Fatalf("verify: %+v", report.Problem)
	}
	return report
}

func broken(t testing.TB, dir, kept string) Problem {
	t.Helper()
	report, err := Verify(t.Context(), dir, kept)
	must(t, err)
	if report.OK {
		t.Fatal("the log verifies")
	}
	return *report.Problem
}

// full sets every text and list by reflection, so the encoder cannot miss a new field.
func full(text string, items int) Record {
	r := Record{Policy: &Policy{Watch: true}, ExitCode: new(0)}
	for _, v := range []reflect.Value{reflect.ValueOf(&r).Elem(), reflect.ValueOf(r.Policy).Elem()} {
		for _, field := range v.Fields() {
			switch field.Kind() {
			case reflect.String:
				field.SetString(text)
			case reflect.Slice:
				field.Set(reflect.ValueOf(slices.Repeat([]string{text}, items)))
			}
		}
	}
	return r
}

func TestEveryFieldComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "audit")
	want := full("é \"q\" \\ \n\x1b\u202e\ufffd", 2)
	must(t, open(t, dir).Append(want))
	got := all(t, dir)[0]
	want.Version, want.Seq, want.Time, want.Prev, want.Hash = 1, 1, got.Time, noHash, intact(t, dir).Head
	if !reflect.DeepEqual(got, want) || got.Time.IsZero() {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	for _, name := range []string{".", headName, fileName(1)} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not owner-only: %v, %v", name, info, err)
		}
	}
}

func TestRecordsAreBounded(t *testing.T) {
	for _, unit := range []string{"a", "\x00", "\xff", "世"} {
		dir := t.TempDir()
		must(t, open(t, dir).Append(full(strings.Repeat(unit, 100_000), 1000)))
		intact(t, dir)
		r := all(t, dir)[0]
		if !strings.HasSuffix(r.Target, " bytes]") || !strings.HasSuffix(r.Command[len(r.Command)-1], " items]") {
			t.Errorf("%q: the truncation does not show", unit)
		}
	}
}

func TestInvalidUTF8StaysRecognisable(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, dir).Append(Record{Target: "caf\xe9"}))
	if got := all(t, dir)[0].Target; got != `caf\xe9` {
		t.Errorf("got %q", got)
	}
}

func TestKillAtEveryByte(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	fill(t, l, 1)
	head, committed := content(t, dir, headName), len(content(t, dir, fileName(1)))
	fill(t, l, 2)
	data := content(t, dir, fileName(1))
	for size := committed; size <= len(data); size++ {
		must(t, os.RemoveAll(dir))
		must(t, os.Mkdir(dir, 0o700))
		put(t, dir, headName, head)
		put(t, dir, fileName(1), data[:size])
		before := intact(t, dir).Records
		fill(t, l, 1)
		if whole, after := bytes.Count(data[:size], []byte("\n")), intact(t, dir).Records; before != whole || after != whole+1 {
			t.Fatalf("at byte %d: %d whole lines, but %d records and then %d", size, whole, before, after)
		}
	}
}

func TestEveryChangedByteAndCutIsCaught(t *testing.T) {
	dir := t.TempDir()
	fill(t, open(t, dir), 2)
	data := content(t, dir, fileName(1))
	for i := range data {
		edited := slices.Clone(data)
		edited[i] ^= 0x20
		for _, damaged := range [][]byte{edited, data[:i]} {
			must(t, os.Remove(filepath.Join(dir, fileName(1))))
			put(t, dir, fileName(1), damaged)
			if p, want := broken(t, dir, ""), 1+bytes.Count(data[:i], []byte("\n")); p.Line != want {
				t.Fatalf("byte %d: %+v, want line %d", i, p, want)
			}
		}
	}
}

func TestDamageIsNamedAndOutlastsAppends(t *testing.T) {
	for name, c := range map[string]struct {
		order []int
		line  int
	}{
		"removed": {[]int{0, 2, 3}, 2}, "first removed": {[]int{1, 2, 3}, 1}, "reordered": {[]int{0, 2, 1, 3}, 2},
		"cut": {[]int{0, 1, 2}, 4}, "emptied": {nil, 1}, "repeated": {[]int{0, 1, 2, 3, 3}, 5},
		"junk": {[]int{0, 1, 2, 3, 4}, 5}, "half a line": {[]int{0, 1, 2, 5}, 4}, "huge line": {[]int{0, 6}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			l := open(t, dir)
			fill(t, l, 4)
			lines := slices.Collect(bytes.Lines(content(t, dir, fileName(1))))
			lines = append(lines, []byte("junk\n"), lines[3][:40], make([]byte, 3*maxRecord))
			var data []byte
			for _, i := range c.order {
				data = append(data, lines[i]...)
			}
			put(t, dir, fileName(1), data)
			for range 2 {
				if p := broken(t, dir, ""); p.File != fileName(1) || p.Line != c.line || p.Seq != uint64(c.line) {
					t.Errorf("%+v, want line %d", p, c.line)
				}
				fill(t, l, 1)
			}
			if records := all(t, dir); records[len(records)-1].Seq != 6 {
				t.Errorf("the last record is %+v", records[len(records)-1])
			}
		})
	}
}

func TestLostFilesNeitherStopAppendsNorPass(t *testing.T) {
	for _, name := range []string{headName, fileName(1)} {
		for how, replace := range map[string]func(string) error{
			"removed": func(string) error { return nil },
			"empty":   func(path string) error { return os.WriteFile(path, nil, 0o600) },
			"junk":    func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("a b"), 900), 0o600) },
			"folder":  func(path string) error { return os.Mkdir(path, 0o700) },
			"link":    func(path string) error { return os.Symlink("elsewhere", path) },
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				dir := t.TempDir()
				l := open(t, dir)
				fill(t, l, 3)
				must(t, os.Remove(filepath.Join(dir, name)))
				must(t, replace(filepath.Join(dir, name)))
				broken(t, dir, "")
				must(t, l.Append(Record{Kind: KindExit}))
				broken(t, dir, "")
				if records := all(t, dir); records[len(records)-1].Kind != KindExit {
					t.Errorf("got %+v", records)
				}
			})
		}
	}
}

func TestRetention(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	l.fileSize = 400
	fill(t, l, 40)
	numbers, _, err := listFiles(dir)
	must(t, err)
	if report := intact(t, dir); len(numbers) != keptFiles || report.Seq != 40 || report.Records != 2*keptFiles {
		t.Fatalf("files %v, report %+v", numbers, report)
	}
	// A kill within a rotation leaves an expired file, and no new one.
	headFile, _, err := openFile(filepath.Join(dir, headName), os.O_RDWR)
	must(t, err)
	defer headFile.Close()
	h, err := readHead(headFile)
	must(t, err)
	h.advance()
	must(t, h.write(headFile))
	intact(t, dir)
	fill(t, l, 1)
	intact(t, dir)

	must(t, os.Remove(filepath.Join(dir, fileName(h.oldest()))))
	if p := broken(t, dir, ""); p.File != fileName(h.oldest()) || p.Seq != 27 {
		t.Errorf("got %+v", p)
	}
}

func TestKeptHashCatchesARewrite(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	fill(t, l, 2)
	kept := intact(t, dir).Head
	fill(t, l, 2)
	if report, err := Verify(t.Context(), dir, kept); err != nil || !report.OK {
		t.Fatalf("%+v, %v", report.Problem, err)
	}
	must(t, os.RemoveAll(dir))
	broken(t, dir, kept)
	fill(t, l, 4)
	intact(t, dir)
	broken(t, dir, kept)
}

func TestAppendAfterClose(t *testing.T) {
	l := open(t, t.TempDir())
	must(t, l.Close())
	if err := l.Append(Record{}); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
