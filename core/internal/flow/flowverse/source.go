package flowverse

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/textfile"
)

// A source is the file of one module.
type source struct {
	verse  verse
	module string
	file   string // within the verse
}

func (s source) path() string { return filepath.Join(s.verse.dir, s.file) }

// id is the name that finds the module in its verse.
func (s source) id() string {
	if s.verse.installed {
		return filepath.Dir(s.file)
	}
	return s.module
}

// load compiles the module and runs its top level.
func (s source) load() (*interp.Module, error) {
	if strings.HasSuffix(s.file, ".py") {
		return nil, fmt.Errorf("%s %w", s.path(), ErrPython)
	}
	text, err := s.open()
	if err != nil {
		return nil, err
	}
	return text.Load(s.module)
}

// flow loads the module, and picks a flow as [interp.Module.Flow] does.
func (s source) flow(name string) (*interp.Flow, error) {
	module, err := s.load()
	if err != nil {
		return nil, err
	}
	return module.Flow(name)
}

func (s source) open() (interp.Source, error) {
	text, err := read(s.verse.files, s.file, s.path())
	return interp.Source{Path: s.path(), Text: text, Read: s.readBeside}, err
}

// readBeside reads a file in the source's folder, and follows no link out of it.
func (s source) readBeside(file string) ([]byte, error) {
	dir := filepath.Dir(s.path())
	if s.verse.dir == officialDir {
		return read(s.verse.files, file, filepath.Join(dir, file))
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return read(root.FS(), file, filepath.Join(dir, file))
}

func read(files fs.FS, name, label string) (text []byte, err error) {
	defer func() {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot read %s: %w", label, cause.Err)
		}
	}()
	info, err := fs.Stat(files, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, fmt.Errorf("%s is not a regular file", label)
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadFrom(file, label, interp.MaxSource)
}
