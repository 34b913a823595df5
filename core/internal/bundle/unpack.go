package bundle

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// Unpack lays a stream over a folder. Folders are merged. Whatever else is in an
// entry's way is replaced, and a link is never written through.
func Unpack(r io.Reader, root *os.Root) error {
	return each(r, func(header *tar.Header, content io.Reader) error {
		name, mode := path.Clean(header.Name), fs.FileMode(header.Mode).Perm()
		if err := makeWay(root, name, header.Typeflag == tar.TypeDir); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(name, mode|0o700)
		case tar.TypeSymlink:
			return root.Symlink(header.Linkname, name)
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err = errors.Join(err, file.Close()); err != nil || header.ModTime.Unix() <= 0 {
			return err
		}
		return root.Chtimes(name, header.ModTime, header.ModTime)
	})
}

func makeWay(root *os.Root, name string, forFolder bool) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if old, err := root.Lstat(name); err != nil || old.IsDir() && forFolder {
		return nil //nolint:nilerr // making the entry meets any fault that matters
	}
	return root.RemoveAll(name)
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
// The files will be as new as their unpacking.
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

// Texts writes a stream of files that may be run, from their names and contents.
func Texts(w io.Writer, texts map[string]string) error {
	p := packer{out: tar.NewWriter(w), seen: map[string]bool{".": true}}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Clean(name), Mode: 0o755, Size: int64(len(texts[name]))}
		if err := CheckName(name); err != nil {
			return err
		}
		if err := errors.Join(p.addParents(header.Name), p.out.WriteHeader(header)); err != nil {
			return err
		}
		if _, err := io.WriteString(p.out, texts[name]); err != nil {
			return err
		}
	}
	return p.out.Close()
}

func within(name, folder string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}
