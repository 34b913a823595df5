package flowtest

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/sdk/plugin/failure"
)

// A place is an environment: a folder of a tree.
type place struct {
	*tree
	prefix string // "", or ending in a slash
}

func (p *place) workdir() string { return path.Join(p.root, p.prefix) }

// resolve returns a path's name in the tree.
func (p *place) resolve(name string) (string, error) {
	relative := strings.TrimPrefix(name, p.workdir()+"/")
	if !filepath.IsLocal(relative) {
		return "", failure.New(failure.Denied, "%q is outside %s", name, p.workdir())
	}
	return path.Join(p.prefix, relative), nil
}

func (p *place) read(e *effect.Read) error {
	name, err := p.resolve(e.Path)
	content, found := p.files[name]
	if err == nil && !found {
		err = failure.New(failure.NotFound, "cannot read %s: no such file", e.Path)
	}
	e.Result = effect.Bytes(content)
	return err
}

// write sets files to strings, and deletes those that are None.
func (p *place) write(files entries) error {
	if err := files.checkFiles(); err != nil {
		return err
	}
	for _, file := range files {
		name, err := p.resolve(file.name)
		if err != nil {
			return err
		}
		if delete(p.files, name); file.value != starlark.None {
			p.files[name] = plain(file.value)
		}
	}
	return nil
}

func (p *place) dict() *starlark.Dict {
	below := map[string]string{}
	for name, content := range p.files {
		if rest, ok := strings.CutPrefix(name, p.prefix); ok {
			below[rest] = content
		}
	}
	return stringDict(below)
}

// apart returns the place of a check: the artifacts, under the files that are given as text.
func (p *place) apart(e *effect.Verify) *place {
	files := map[string]string{}
	for name, content := range p.files {
		rest, below := strings.CutPrefix(name, p.prefix)
		for part := rest; below; part = path.Dir(part) {
			if slices.ContainsFunc(e.Artifacts, func(pattern string) bool {
				fits, _ := path.Match(path.Clean(pattern), part)
				return fits
			}) {
				files[rest] = content
			}
			below = part != "."
		}
	}
	maps.Copy(files, e.Texts)
	return &place{tree: newTree("/verify", files)}
}
