package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/secret"
)

// A resume does not copy a long stretch of an earlier journal. It links that file into
// its own epic, and writes one line that stands for the stretch. So each epic has all
// that its resume needs, whatever becomes of the others, and the disk has it once.

// earlierFolder is the folder of an epic with the links, each named for the epic that wrote the file.
const earlierFolder = "resumed"

// shortestLinked is the size in bytes below which a stretch is copied. Such copies
// join the lines that follow them, so a chain of short runs needs few links.
var shortestLinked int64 = 16 << 10

// A stretch is what a line of kind "earlier" says: the lines of one kind between two offsets of a linked file.
type stretch struct {
	Epic  string `json:"epic"`
	Kind  string `json:"kind"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	Check string `json:"check"` // the sum of the last line
}

func linkName(epic string) string { return filepath.Base(epic) + ".jsonl" }

// source returns the linked file of the epic in dir, not yet checked.
func (s stretch) source(dir string) *source {
	return &source{path: filepath.Join(dir, earlierFolder, linkName(s.Epic)), epic: s.Epic}
}

// linkedSources opens the files that one epic has linked, each once.
type linkedSources struct {
	dir     string
	checked map[string]*source
}

// part returns the lines that a stretch stands for, once it has seen that they are as they were.
func (l linkedSources) part(s stretch) (part, error) {
	file := l.checked[s.Epic]
	if file == nil {
		file = s.source(l.dir)
		err := file.check(func(line) error { return nil })
		if damage, ok := errors.AsType[*damageError](err); ok {
			err = fmt.Errorf("it needs %s, whose line %d has changed", file.path, damage.line)
		}
		if err != nil {
			return part{}, err
		}
		l.checked[s.Epic] = file
	}
	sum, err := file.sumAt(s.To)
	if err == nil && (sum != s.Check || s.To > file.end) {
		err = fmt.Errorf("it needs %s, which has been cut short or replaced", file.path)
	}
	return part{source: file, kind: s.Kind, from: s.From, to: s.To}, err
}

// A linker chooses the parts of a history that a new journal does not copy.
type linker struct {
	masker secret.Masker
	clean  map[*source]bool  // whether a file is free of the secrets that are known now
	files  map[string]string // the paths of those to link, by their new names
}

func newLinker(masker secret.Masker) *linker {
	return &linker{masker: masker, clean: map[*source]bool{}, files: map[string]string{}}
}

// link returns the stretch that stands for p, or nil if p is to be copied. A file that
// shows a secret which has become known since is never linked, so that the copy masks it.
func (l *linker) link(p part) (*stretch, error) {
	if p.source.path == "" || p.edit != (edit{}) || p.to-p.from < shortestLinked {
		return nil, nil
	}
	clean, known := l.clean[p.source]
	if !known {
		err := p.source.eachLine(0, math.MaxInt64, func(each line) error {
			if l.masker.Holds(each.text) {
				return errStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStop) {
			return nil, err
		}
		clean = err == nil
		l.clean[p.source] = clean
	}
	if !clean {
		return nil, nil
	}
	l.files[linkName(p.source.epic)] = p.source.path
	sum, err := p.source.sumAt(p.to)
	return &stretch{Epic: p.source.epic, Kind: p.kind, From: p.from, To: p.to, Check: sum}, err
}

// Linked returns the paths of the earlier journals that the epic in dir has linked.
func Linked(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, earlierFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, earlierFolder, entry.Name()))
	}
	return paths, err
}

// WriteWhole writes the journal of the epic in dir for a person to read, with the earlier lines in place of
// each line that stands for some. It checks nothing and unseals nothing, so it also shows a damaged journal.
func WriteWhole(w io.Writer, dir string) error {
	out := bufio.NewWriterSize(w, 64<<10)
	write := func(l line) error {
		_, _ = out.Write(l.text) // WriteByte returns a failure too
		return out.WriteByte('\n')
	}
	own := &source{path: filepath.Join(dir, FileName)}
	err := own.eachLine(0, math.MaxInt64, func(l line) error {
		if !l.is(kindEarlier) {
			return write(l)
		}
		r, _ := decode(l.text) // a damaged line has no stretch, and is written as it is
		if r.Lines == nil {
			return write(l)
		}
		err := r.Lines.source(dir).eachLine(r.Lines.From, r.Lines.To, func(earlier line) error {
			if earlier.is(r.Lines.Kind) {
				return write(earlier)
			}
			return nil
		})
		if errors.Is(err, fs.ErrNotExist) {
			return write(l)
		}
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
