package filesync

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/fsutil/hardlink"
)

// shortestPiece is the size in bytes below which a piece is copied, and not linked.
const shortestPiece = 64 << 10

// A draft is a new copy of a file that is being written. It writes nothing for as long as it gets
// the bytes of an older copy, and in the end links those of that copy's pieces that it got whole.
type draft struct {
	to    string
	older *File // nil if there is none

	matched int64             // how many bytes were those of the older copy
	scratch []byte            // for the older copy's bytes
	links   map[string]string // the older copy's pieces, by their new names
	offset  int64             // where the rest begins
	rest    *os.File          // nil until the bytes differ
	folder  string            // the temporary folder for the pieces, or ""
}

func (d *draft) Write(data []byte) (int, error) {
	same := 0
	if d.rest == nil {
		same = d.match(data)
		if same == len(data) {
			return same, nil
		}
		if err := d.beginRest(); err != nil {
			return same, err
		}
	}
	n, err := d.rest.Write(data[same:])
	return same + n, err
}

// match returns how many of the bytes that data begins with come next in the older copy.
func (d *draft) match(data []byte) (same int) {
	if d.older == nil {
		return 0
	}
	if len(d.scratch) < len(data) {
		d.scratch = make([]byte, len(data))
	}
	n, _ := d.older.ReadAt(d.scratch[:len(data)], d.matched) // what cannot be read is not shared
	if bytes.Equal(data[:n], d.scratch[:n]) {
		same = n
	}
	for same < n && data[same] == d.scratch[same] {
		same++
	}
	d.matched += int64(same)
	return same
}

// beginRest chooses the pieces to link, and writes the bytes that matched after those.
func (d *draft) beginRest() (err error) {
	d.rest, err = os.CreateTemp(filepath.Dir(d.to), ".new-")
	if err != nil || d.older == nil {
		return err
	}
	d.links = map[string]string{}
	for _, p := range d.older.pieces {
		if p.to > d.matched || p.to-p.from < shortestPiece {
			break
		}
		d.links[pieceName(p.from)] = p.path
		d.offset = p.to
	}
	_, err = io.CopyN(d.rest, io.NewSectionReader(d.older, d.offset, d.matched-d.offset), d.matched-d.offset)
	return err
}

// finish puts the draft in place of the copy that was there. Its last piece is its own, even if
// that is empty, so what is appended later changes no older copy.
func (d *draft) finish(modified time.Time, durable bool) error {
	if d.rest == nil {
		if err := d.beginRest(); err != nil {
			return err
		}
	}
	if err := os.Chtimes(d.rest.Name(), modified, modified); err != nil {
		return err
	}
	if durable {
		if err := d.rest.Sync(); err != nil {
			return err
		}
	}
	if err := d.rest.Close(); err != nil {
		return err
	}
	if len(d.links) > 0 {
		return d.finishPieces(durable)
	}
	if err := os.Rename(d.rest.Name(), d.to); err != nil {
		return err
	}
	d.rest = nil
	return os.RemoveAll(d.to + piecesSuffix)
}

// finishPieces leaves no copy for a moment. That loses nothing, since the original is still there.
func (d *draft) finishPieces(durable bool) (err error) {
	d.folder, err = os.MkdirTemp(filepath.Dir(d.to), ".new-")
	if err != nil {
		return err
	}
	if err := hardlink.Into(d.folder, d.links); err != nil {
		return err
	}
	if err := os.Rename(d.rest.Name(), filepath.Join(d.folder, pieceName(d.offset))); err != nil {
		return err
	}
	if durable {
		if err := hardlink.Sync(d.folder); err != nil {
			return err
		}
	}
	if err := errors.Join(os.RemoveAll(d.to), os.RemoveAll(d.to+piecesSuffix)); err != nil {
		return err
	}
	return os.Rename(d.folder, d.to+piecesSuffix)
}

// discard removes what the draft has not put in place.
func (d *draft) discard() {
	if d.rest != nil {
		d.rest.Close()
		_ = os.Remove(d.rest.Name())
	}
	if d.folder != "" {
		_ = os.RemoveAll(d.folder)
	}
	if d.older != nil {
		d.older.Close()
	}
}
