package copies

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// largestScript bounds the files in which paths are sought. Launchers and lists of paths are small.
const largestScript = 256 << 10

// A relocator makes the links and the text files of a copy name another folder. A
// virtualenv, a launcher in node_modules and a hook all hold the path that they were made at.
type relocator struct {
	root *os.Root
	to   string
	from []string // longest first, since one may lie in another
}

func newRelocator(root *os.Root, to string, from ...string) relocator {
	r := relocator{root: root, to: to}
	for _, dir := range from {
		if dir != to && dir != "/" && !slices.Contains(r.from, dir) {
			r.from = append(r.from, dir)
		}
	}
	if len(r.from) > 0 {
		r.from = append(r.from, to) // so that a path which already starts with to is left as it is
	}
	slices.SortFunc(r.from, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return r
}

// all relocates the named files, and all in the named folders.
func (r relocator) all(ctx context.Context, names []string) error {
	if len(r.from) == 0 {
		return nil
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	visit := func(name string, info fs.FileInfo) error {
		workers.Go(func() error { return r.file(name, info) })
		return context.Cause(ctx)
	}
	var stopped error
	for _, name := range names {
		if stopped == nil {
			stopped = walk(r.root, name, visit)
		}
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	return stopped
}

func (r relocator) file(name string, info fs.FileInfo) (err error) {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		err = r.link(name)
	case info.Mode().IsRegular() && info.Size() <= largestScript && !strings.HasSuffix(name, ".pyc"):
		err = r.script(name, info)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("mending the paths in %q: %w", name, err)
	}
	return nil
}

func (r relocator) link(name string) error {
	target, err := r.root.Readlink(name)
	if err != nil {
		return err
	}
	moved := r.text(target)
	if moved == target {
		return nil
	}
	if err := r.root.Remove(name); err != nil {
		return err
	}
	return r.root.Symlink(moved, name)
}

func (r relocator) script(name string, info fs.FileInfo) error {
	content, err := r.root.ReadFile(name)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return err // leave a binary file alone, since a longer path would move its offsets
	}
	moved := r.text(string(content))
	if moved == string(content) {
		return nil
	}
	if err := r.root.Chmod(name, info.Mode()|0o200); err != nil {
		return err
	}
	if err := r.root.WriteFile(name, []byte(moved), 0); err != nil {
		return err
	}
	return errors.Join(r.root.Chmod(name, info.Mode()), r.root.Chtimes(name, info.ModTime(), info.ModTime()))
}

// text replaces each whole path: /app and /app/x, but not /apple or /srv/app.
func (r relocator) text(text string) string {
	if !slices.ContainsFunc(r.from, func(dir string) bool { return strings.Contains(text, dir) }) {
		return text
	}
	var moved strings.Builder
	for at := 0; at < len(text); {
		if dir := r.pathAt(text, at); dir != "" {
			moved.WriteString(r.to)
			at += len(dir)
		} else {
			moved.WriteByte(text[at])
			at++
		}
	}
	return moved.String()
}

// pathAt returns the path of r.from that begins at this offset, or "".
func (r relocator) pathAt(text string, at int) string {
	if text[at] != '/' || at > 0 && continuesPath(text[:at]) {
		return ""
	}
	for _, dir := range r.from {
		if rest, begins := strings.CutPrefix(text[at:], dir); begins && (rest == "" || !inName(rest[0])) {
			return dir
		}
	}
	return ""
}

// continuesPath reports whether a slash after text would be in the middle of a path or a URL.
func continuesPath(text string) bool {
	if strings.HasSuffix(text, "/") {
		return !strings.HasSuffix(text, "file://")
	}
	return inName(text[len(text)-1]) || strings.ContainsAny(text[len(text)-1:], "})*")
}

func inName(c byte) bool {
	return c >= 0x80 || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("._-+~@", c) >= 0
}

// RelocateArchive copies a tar archive, and replaces the path from with the path to in its links and small text files.
func RelocateArchive(out io.Writer, in io.Reader, from, to string) error {
	r := newRelocator(nil, to, from)
	reader, writer := tar.NewReader(in), tar.NewWriter(out)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		}
		if err != nil {
			return err
		}
		content, err := r.entry(header, reader)
		if err != nil {
			return err
		}
		header.Format = tar.FormatPAX // this format has room for a longer link
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(writer, content); err != nil {
			return err
		}
	}
}

// entry relocates one file of an archive. It updates the header, and returns the content to write.
func (r relocator) entry(header *tar.Header, content io.Reader) (io.Reader, error) {
	if header.Typeflag == tar.TypeSymlink {
		header.Linkname = r.text(header.Linkname)
	}
	if header.Typeflag != tar.TypeReg || header.Size > largestScript {
		return content, nil
	}
	whole, err := io.ReadAll(content)
	if bytes.IndexByte(whole, 0) < 0 {
		whole = []byte(r.text(string(whole)))
	}
	header.Size = int64(len(whole))
	return bytes.NewReader(whole), err
}

// siteCustomize makes any Python find an editable install in the copy, wherever its virtualenv lies.
//
//go:embed sitecustomize.py
var siteCustomize []byte

// toolVariables name a folder of a project's tools, and so are relocated. So is any variable whose name ends in PATH.
var toolVariables = []string{
	"VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "GOBIN", "GOWORK", "GEM_HOME", "BUNDLE_GEMFILE", "PNPM_HOME",
}

// PythonDir returns the folder that a copy adds to PYTHONPATH.
func (r *Record) PythonDir() string { return filepath.Join(r.Side, "python") }

func (r *Record) preparePython() error {
	if err := os.Mkdir(r.PythonDir(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.PythonDir(), "folders"), []byte(r.Original+"\x00"+r.Root), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.PythonDir(), "sitecustomize.py"), siteCustomize, 0o600)
}

// Relocate returns the variables of a process that sees the copy at its own path, and not at the original's.
func (r *Record) Relocate(vars []string) []string {
	if r.IsHome {
		return vars
	}
	moved := slices.Clone(vars)
	pythonPath := []string{r.PythonDir()}
	for i, variable := range moved {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasSuffix(name, "PATH") && !slices.Contains(toolVariables, name) {
			continue
		}
		dirs := strings.Split(value, ":")
		for n, dir := range dirs {
			if filepath.IsAbs(dir) && Move(dir, r.Root, r.Original) == dir { // skip a path that is in the copy already, which may lie inside the original
				dirs[n] = Move(dir, r.Original, r.Root)
			}
		}
		moved[i] = name + "=" + strings.Join(dirs, ":")
		if name == "PYTHONPATH" && value != "" {
			pythonPath = append([]string{r.PythonDir()}, dirs...)
		}
	}
	return append(moved, "PYTHONPATH="+strings.Join(pythonPath, ":"))
}
