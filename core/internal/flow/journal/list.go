package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
)

// A part stands for the lines of one kind between two offsets of a source.
type part struct {
	source   *source
	kind     string
	from, to int64
	edit     edit
}

// An edit is how a resume has changed a record. A part with an edit has only that one.
type edit struct {
	digest string // what the step asks, now that the workspace has moved
	moved  bool   // its result has followed the workspace
	passed bool   // it is a halt, and now succeeds
	spare  bool
}

// edited returns the record as its part's edit has it.
func (r record) edited() record {
	r.Digest = cmp.Or(r.at.edit.digest, r.Digest)
	if r.at.edit.passed {
		r.Error = nil
	}
	if r.at.edit.spare {
		r.Kind = kindSpare
	}
	return r
}

// A reader turns the lines of a history into records. It keeps its first fault, and reads nothing after that.
type reader struct {
	sealer *secret.Sealer // nil while the records stay masked
	move   *Move          // nil unless the workspace has moved
	err    error
}

// records yields the records of some parts. Each has a part of its own that begins where the one before it ends.
func (rd *reader) records(parts ...part) iter.Seq[record] {
	return func(yield func(record) bool) {
		for _, p := range parts {
			if rd.err != nil {
				return
			}
			err := rd.read(p, yield)
			if errors.Is(err, errStop) {
				return
			}
			if err != nil {
				rd.err = fmt.Errorf("%s cannot be replayed: %w", p.source.path, err)
			}
		}
	}
}

func (rd *reader) read(p part, yield func(record) bool) error {
	at := p
	at.to = p.from
	err := p.source.eachLine(p.from, p.to, func(l line) error {
		if !l.is(p.kind) {
			return nil
		}
		at.from = at.to
		at.to = l.end
		r, err := rd.decode(bytes.Clone(l.text), at)
		if err == nil && !yield(r) {
			return errStop
		}
		return err
	})
	if err == nil && at.to != p.to {
		return errors.New("it has changed since it was read; resume again")
	}
	return err
}

func (rd *reader) decode(text []byte, at part) (record, error) {
	r, err := decode(text)
	if err == nil && r.Sealed != nil && rd.sealer != nil {
		r, err = r.unsealed(text, rd.sealer)
	}
	if err == nil && r.Same != "" {
		r.Result, err = at.source.answer(r.Same, at.to)
		r.Same = ""
	}
	r.at = at
	if rd.move != nil {
		r = rd.move.follow(r)
	}
	return r.edited(), err
}

// A list is a sequence of records that stay on the disk. Neighbours in a file share
// one part, so a list is small however many records it has.
type list struct {
	reader *reader
	parts  []part
	tally
}

// A tally counts the records of a list, so that the common questions need no pass over it.
type tally struct {
	len       int
	succeeded int // see [record.succeeded]
	answers   int // see [record.isAnswer]
	keyed     int
	once      int
}

func (t *tally) count(r record) {
	t.len++
	if r.succeeded() {
		t.succeeded++
	}
	if r.isAnswer() {
		t.answers++
	}
	if r.Mode == effect.Keyed {
		t.keyed++
	}
	if r.Mode == effect.Once {
		t.once++
	}
}

// add appends a record that has been read. No copy of the list may be in use.
func (l *list) add(r record) {
	l.count(r)
	if len(l.parts) > 0 {
		last := &l.parts[len(l.parts)-1]
		plain := last.edit == edit{} && r.at.edit == edit{}
		if plain && last.source == r.at.source && last.kind == r.at.kind && last.to == r.at.from {
			last.to = r.at.to
			return
		}
	}
	l.parts = append(l.parts, r.at)
}

func (l list) all() iter.Seq[record] { return l.reader.records(l.parts...) }

// where returns a new list of the records that keep accepts. It asks in their order.
func (l list) where(keep func(record) bool) list {
	kept := list{reader: l.reader}
	for r := range l.all() {
		if keep(r) {
			kept.add(r)
		}
	}
	return kept
}

// withoutResults returns the records of some lists, less what may be large.
func withoutResults(lists ...list) (records []record) {
	for _, l := range lists {
		for r := range l.all() {
			r.Result = nil
			records = append(records, r)
		}
	}
	return records
}

// whole reads a record from [withoutResults] again.
func (rd *reader) whole(r record) (record, error) {
	for again := range rd.records(r.at) {
		r = again
	}
	return r, rd.err
}
