package bundle

import (
	"archive/tar"
	"os"
)

// An Entry is what tells whether a file has changed.
type Entry struct {
	Name, Link       string
	Type             byte  // tar's
	Mode, Size, Time int64 // of a regular file
}

// List returns what Pack would write, each folder before what it holds.
func List(root *os.Root, choice Choice) (entries []Entry, err error) {
	_, err = packer{Choice: choice, root: root, list: func(e Entry) { entries = append(entries, e) }}.addAll()
	return entries, err
}

func (p packer) write(h *tar.Header) error {
	if p.seen[h.Name] = true; p.out != nil {
		return p.out.WriteHeader(h)
	}
	entry := Entry{Name: h.Name, Link: h.Linkname, Type: h.Typeflag}
	if h.Typeflag == tar.TypeReg {
		entry.Mode, entry.Size, entry.Time = h.Mode, h.Size, h.ModTime.UnixNano()
	}
	p.list(entry)
	return nil
}
