// Package bundle carries files from one folder to another as a tar stream, and
// lets no name or link lead out of either.
package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"hmz.local/sdk/plugin/failure"
)

// A Choice says what of a folder to pack.
type Choice struct {
	Names []string `json:"names"`          // paths or patterns; a folder brings all that it holds
	Skip  []string `json:"skip,omitempty"` // paths
	// Exact takes each name as one entry: no pattern, and a folder without what it holds.
	Exact bool `json:"exact,omitempty"`
	// AnyLink keeps a link that leads out of the folder, where otherwise it is refused.
	AnyLink bool `json:"any_link,omitempty"`
	// Lenient are paths under which such a link is passed over.
	Lenient []string `json:"lenient,omitempty"`
}

// CheckName refuses a path that leaves its folder.
func CheckName(name string) error {
	if !filepath.IsLocal(name) {
		return failure.New(failure.Denied, "%q is not inside the folder; give a relative path with no ..", name)
	}
	return nil
}

type packer struct {
	Choice
	root *os.Root
	out  *tar.Writer // nil if the entries are only listed
	seen map[string]bool
	list func(Entry)
}

// Pack writes the chosen files, and returns the names that matched none.
func Pack(w io.Writer, root *os.Root, choice Choice) (unmatched []string, err error) {
	p := packer{Choice: choice, root: root, out: tar.NewWriter(w)}
	if unmatched, err = p.addAll(); err != nil {
		return nil, err
	}
	return unmatched, p.out.Close()
}

func (p packer) addAll() (unmatched []string, err error) {
	p.seen = map[string]bool{".": true}
	for _, name := range p.Names {
		matches, err := p.match(name)
		if len(matches) == 0 {
			unmatched = append(unmatched, name)
		}
		for _, match := range matches {
			if err == nil {
				err = p.addParents(match)
			}
			if err == nil {
				err = p.add(match)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return unmatched, nil
}

// match returns name if there is such a file, and otherwise the files that it matches as a pattern.
func (p packer) match(name string) ([]string, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	name = path.Clean(name)
	if _, err := p.root.Lstat(name); err == nil || p.Exact {
		return []string{name}, nil
	} else if Escapes(err) {
		return nil, failure.New(failure.Denied, "%s leads out of its folder by a link; put the file itself there", name)
	}
	matches, err := fs.Glob(p.root.FS(), name)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return matches, nil
}

func (p packer) addParents(name string) error {
	parent := path.Dir(name)
	if p.seen[parent] {
		return nil
	}
	if err := p.addParents(parent); err != nil {
		return err
	}
	return p.write(&tar.Header{Typeflag: tar.TypeDir, Name: parent, Mode: 0o755})
}

// add passes over pipes, sockets and devices, and what vanishes meanwhile.
func (p packer) add(name string) error {
	info, err := p.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(p.Skip, func(skipped string) bool { return within(name, skipped) }) {
		return nil
	} else if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		return p.addFolder(header)
	case p.seen[name]:
		return nil
	case info.Mode().IsRegular() && p.out == nil:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return p.write(header)
	case info.Mode().IsRegular():
		return p.addFile(header)
	case info.Mode()&fs.ModeSymlink != 0:
		return p.addLink(header)
	}
	return nil
}

func (p packer) addFolder(header *tar.Header) error {
	header.Typeflag = tar.TypeDir
	if !p.seen[header.Name] {
		if err := p.write(header); err != nil {
			return err
		}
	}
	if p.Exact {
		return nil
	}
	folder, err := p.root.Open(header.Name) // not through fs.FS, which refuses a name that is not UTF-8
	if err != nil {
		return err
	}
	entries, err := folder.Readdirnames(0)
	folder.Close()
	slices.Sort(entries)
	for _, entry := range entries {
		if err == nil {
			err = p.add(path.Join(header.Name, entry))
		}
	}
	return err
}

func (p packer) addFile(header *tar.Header) error {
	file, err := p.root.OpenFile(header.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := p.write(header); err != nil {
		return err
	}
	if n, err := copySized(p.out, io.LimitReader(file, header.Size), header.Size); err != nil {
		return err
	} else if n < header.Size {
		return fmt.Errorf("%s changed while it was read; try again", header.Name)
	}
	return nil
}

func (p packer) addLink(header *tar.Header) (err error) {
	if header.Linkname, err = p.root.Readlink(header.Name); err != nil {
		return err
	}
	_, err = p.root.Stat(header.Name)
	if !p.AnyLink && (Escapes(err) || path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(header.Name), header.Linkname))) {
		if slices.ContainsFunc(p.Lenient, func(folder string) bool { return within(header.Name, path.Clean(folder)) }) {
			return nil
		}
		return failure.New(failure.Denied, "the link %s leads out of its folder, or is absolute: %s; remove it, or name the files around it", header.Name, header.Linkname)
	}
	header.Typeflag = tar.TypeSymlink
	return p.write(header)
}

// Escapes recognises os.Root's refusal, which package os does not export.
func Escapes(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if err.Error() == "path escapes from parent" {
			return true
		}
	}
	return false
}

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
	p.seen[h.Name] = true
	if p.out != nil {
		return p.out.WriteHeader(h)
	}
	entry := Entry{Name: h.Name, Link: h.Linkname, Type: h.Typeflag}
	if h.Typeflag == tar.TypeReg {
		entry.Mode, entry.Size, entry.Time = h.Mode, h.Size, h.ModTime.UnixNano()
	}
	p.list(entry)
	return nil
}
