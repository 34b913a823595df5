package toolfence

import (
	"errors"
	"io/fs"
	"path"

	"hmz.local/core/internal/agent/toolfence/shim"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine/fence"
)

// plainSettings reads a project's settings from outside the fence, which saves building one. ok is
// false unless the workdir is a repository's top, and a process in the fence would find the same.
func plainSettings(env *environment.Environment, patterns []string) (files map[string][]byte, ok bool) {
	dir, err := env.Machine.OpenDir(env.Dir)
	if err != nil {
		return nil, false
	}
	defer dir.Close()
	if _, err := dir.Lstat(".git"); err != nil {
		return nil, false
	}
	folder := &plainFolder{dir: dir, mayRead: showsAsItIs(env), found: map[string]fs.FileInfo{}}
	files = map[string][]byte{}
	if err := shim.AddSettings(files, folder, env.Shown(), patterns); err != nil || folder.isInDoubt {
		return nil, false
	}
	return files, true
}

// showsAsItIs reports whether the workdir is a project's folder on this machine, of which the role has every file.
// On another machine, each look would be a round trip.
func showsAsItIs(env *environment.Environment) bool {
	if !env.Machine.IsLocal() || env.Grant.Local != grant.All || len(env.PrivateIn(env.Dir)) > 0 {
		return false
	}
	return fence.Resolved(env.Dir) != fence.Resolved(settings.Environ(env.Vars)["HOME"])
}

// A plainFolder shows only what is reached without a link. It notes whatever else it meets, since [fs.Glob] ignores errors.
type plainFolder struct {
	dir       fs.ReadLinkFS
	mayRead   bool                   // if false, it can tell only that a name is absent
	found     map[string]fs.FileInfo // nil for a name that is absent
	isInDoubt bool
}

func (p *plainFolder) Stat(name string) (fs.FileInfo, error) {
	info, isKnown := p.found[name]
	if !isKnown {
		info = p.look(name)
		p.found[name] = info
	}
	if info == nil {
		return nil, fs.ErrNotExist
	}
	return info, nil
}

func (p *plainFolder) look(name string) fs.FileInfo {
	if parent := path.Dir(name); parent != "." {
		if info, err := p.Stat(parent); err != nil || !info.IsDir() {
			return nil
		}
	}
	info, err := p.dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !p.mayRead || info.Mode()&fs.ModeSymlink != 0 {
		p.isInDoubt = true
		return nil
	}
	return info
}

func (p *plainFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	if info, err := p.Stat(name); err != nil || !info.IsDir() {
		return nil, fs.ErrNotExist
	}
	entries, err := fs.ReadDir(p.dir, name)
	p.isInDoubt = p.isInDoubt || err != nil
	return entries, err
}

func (p *plainFolder) Open(name string) (fs.File, error) {
	if _, err := p.Stat(name); err != nil {
		return nil, err
	}
	return p.dir.Open(name)
}
