package bundle

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// Unpack lays a stream over a folder. Folders are merged. Whatever else is in an
// entry's way is replaced, and a link is never written through.
func Unpack(r io.Reader, root *os.Root) error {
	return each(r, func(header *tar.Header, content io.Reader) error {
		name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
		if err := CheckName(name); err != nil {
			return err
		}
		// A file is replaced in one step, below.
		if old, err := root.Lstat(name); err == nil && (old.IsDir() != (header.Typeflag == tar.TypeDir) || header.Typeflag == tar.TypeSymlink) {
			if err := root.RemoveAll(name); err != nil {
				return err
			}
		}
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(name, mode|0o700)
		case tar.TypeSymlink:
			return root.Symlink(header.Linkname, name)
		}
		return replace(root, name, header, content)
	})
}

func replace(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	part := path.Join(path.Dir(name), "."+rand.Text()[:12]+".hmz-tmp")
	file, err := root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = copySized(file, content, header.Size)
	err = cmp.Or(err, file.Chmod(fs.FileMode(header.Mode).Perm()), file.Close())
	if err == nil && header.ModTime.Unix() > 0 {
		err = root.Chtimes(part, header.ModTime, header.ModTime)
	}
	if err == nil {
		err = root.Rename(part, name)
	}
	if err != nil {
		_ = root.Remove(part)
	}
	return err
}

// copySized copies with a buffer that suits the size, which a file's own ReadFrom would not use.
func copySized(w io.Writer, r io.Reader, size int64) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, min(size+1, 256<<10)))
}

func each(r io.Reader, do func(*tar.Header, io.Reader) error) error {
	for in := tar.NewReader(r); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = do(header, in)
		}
		if err != nil {
			return err
		}
	}
}

// Select copies the part of a stream that is at name, with the folders above it.
// It clears their times, so the files get the time at which they are unpacked.
func Select(w io.Writer, r io.Reader, name string) error {
	out, found := tar.NewWriter(w), false
	name = path.Clean(name)
	err := each(r, func(header *tar.Header, content io.Reader) error {
		inside := within(header.Name, name)
		if !inside && (header.Typeflag != tar.TypeDir || !within(name, header.Name)) {
			return nil
		}
		found, header.ModTime = found || inside, time.Time{}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(out, content)
		return err
	})
	if err == nil && !found {
		return failure.New(failure.NotFound, "there is nothing at %s", name)
	}
	return errors.Join(err, out.Close())
}

// A File is a file held in memory, or an empty folder.
type File struct {
	Name string
	Data []byte
	Mode fs.FileMode
}

// Of returns a stream of files.
func Of(files ...File) (*bytes.Buffer, error) {
	var stream bytes.Buffer
	p := packer{out: tar.NewWriter(&stream), seen: map[string]bool{".": true}}
	for _, file := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Clean(file.Name), Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data))}
		if file.Mode.IsDir() {
			header.Typeflag = tar.TypeDir
		}
		if err := CheckName(file.Name); err != nil {
			return nil, err
		}
		if err := errors.Join(p.addParents(header.Name), p.write(header)); err != nil {
			return nil, err
		}
		if _, err := p.out.Write(file.Data); err != nil {
			return nil, err
		}
	}
	return &stream, p.out.Close()
}

func within(name, folder string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}
