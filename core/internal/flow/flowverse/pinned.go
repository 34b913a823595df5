package flowverse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/fsutil/tree"
)

// IsGit reports whether ref names a flow in a repository.
func IsGit(ref string) bool { return strings.HasPrefix(ref, "git+") }

// A gitRef is git+<url>[@rev][#subdir].
type gitRef struct {
	url         gitrepo.URL
	rev, subdir string
}

func parseGitRef(place string) (r gitRef, err error) {
	address, subdir, _ := strings.Cut(strings.TrimPrefix(place, "git+"), "#")
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return r, errors.New("git+ needs a whole URL, such as git+https://HOST/PATH, git+ssh://USER@HOST/PATH or git+file:///PATH")
	}
	authority, file, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(file, '@'); at >= 0 {
		file, r.rev = file[:at], file[at+1:]
	}
	if r.url, err = gitrepo.Parse(scheme + "://" + authority + "/" + file); err != nil {
		return r, err
	}
	if r.subdir = subdir; subdir != "" && !filepath.IsLocal(subdir) {
		return r, fmt.Errorf("#%.80s leads out of the repository; give a path inside it", subdir)
	}
	return r, nil
}

// Shown returns ref without any credentials.
func Shown(ref string) string {
	if !IsGit(ref) {
		return ref
	}
	place, name := split(ref)
	r, err := parseGitRef(place)
	if err != nil {
		return "git+"
	}
	after := func(mark, part string) string {
		if part == "" {
			return ""
		}
		return mark + part
	}
	return "git+" + r.url.String() + after("@", r.rev) + after("#", r.subdir) + after(":", name)
}

// Pins hold what a ref stood for when a run first asked for it.
type Pins struct {
	Commits map[string]string // of each branch or tag
	Shipped map[string]Texts  // by module
	// Added is called, if it is set, when Commits or Shipped has grown.
	Added func()
}

func (p *Pins) added() {
	if p.Added != nil {
		p.Added()
	}
}

// Find is [Find], or with a caller [FindFrom], under the pins.
func (p *Pins) Find(ctx context.Context, workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	if caller != nil && !IsGit(ref) {
		return p.findFrom(workspace, caller, ref)
	}
	module, name, err := p.open(ctx, workspace, ref)
	if err != nil {
		return nil, err
	}
	return module.Flow(name)
}

func (p *Pins) locate(ctx context.Context, place string) (source, error) {
	r, err := parseGitRef(place)
	if err != nil {
		return source{}, err
	}
	key := r.url.String() + "#" + r.rev // no URL holds a #
	commit, pinned := p.Commits[key]
	if pinned {
		r.rev = commit
	}
	dir, err := r.url.Checkout(ctx, r.rev)
	if err != nil {
		return source{}, err
	}
	if !pinned {
		if p.Commits == nil {
			p.Commits = map[string]string{}
		}
		p.Commits[key] = filepath.Base(dir)
		p.added()
	}
	name := moduleName(strings.TrimSuffix(path.Clean(r.subdir), "/"+entryFile))
	if name = path.Base(name); name == "." || path.Clean(r.subdir) == entryFile {
		_, name = r.url.Names()
	}
	found, err := locateIn(dir, r.subdir, name)
	if err != nil {
		return source{}, fmt.Errorf("%s at %.12s: %w", r.url, filepath.Base(dir), err)
	}
	return found, nil
}

// locateIn finds the module called name at subdir of a checkout, and follows no link out of that.
func locateIn(checkout, subdir, name string) (source, error) {
	for _, file := range []string{
		path.Join(subdir, entryFile), path.Join(subdir, name+extension), subdir + extension, subdir,
		path.Join(subdir, pythonEntry), path.Join(subdir, name+".py"), subdir + ".py",
	} {
		if moduleName(file) == file {
			continue
		}
		dir, err := tree.Within(checkout, path.Dir(file))
		if err == nil {
			_, err = os.Lstat(filepath.Join(dir, path.Base(file)))
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err == nil {
			_, err = tree.Within(dir, path.Base(file))
		}
		if err != nil {
			return source{}, err
		}
		return source{folder("", dir), name, path.Base(file)}, nil
	}
	return source{}, fmt.Errorf("there is no %s; name the flow's folder as the subdir", path.Join(subdir, entryFile))
}
