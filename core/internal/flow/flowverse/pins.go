package flowverse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/fsutil/tree"
)

// IsGit reports whether ref names a flow in a repository.
func IsGit(ref string) bool { return strings.HasPrefix(ref, "git+") }

// A gitRef is git+<url>[@rev][#subdir].
type gitRef struct {
	url         gitrepo.URL
	rev, subdir string
}

func parseGitRef(location string) (r gitRef, err error) {
	address, subdir, _ := strings.Cut(strings.TrimPrefix(location, "git+"), "#")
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
	r.subdir = subdir
	if subdir != "" && !filepath.IsLocal(subdir) {
		return r, fmt.Errorf("#%.80s leads out of the repository; give a path inside it", subdir)
	}
	return r, nil
}

// Shown returns ref without any credentials.
func Shown(ref string) string {
	if !IsGit(ref) {
		return ref
	}
	location, name := split(ref)
	r, err := parseGitRef(location)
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

// Pins remember what each ref stood for when a run first asked for it, so that the run and its resumes keep the same flows.
type Pins struct {
	Commits map[string]string // the commit of each branch or tag, by URL#rev
	Shipped map[string]Texts  // by module
	// Added is called, if it is set, when Commits or Shipped has grown.
	Added func()
	// Admit is asked, if it is set, before the file of a flow that is not shipped is read.
	Admit func(path string) error

	runners *runner.Set // made by the first search
}

func (p *Pins) locate(ctx context.Context, location string) (source, error) {
	r, err := parseGitRef(location)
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
	module := path.Clean(r.subdir)
	if isEntry(p.runners, module) {
		module = path.Dir(module)
	}
	name := path.Base(moduleName(p.runners, module))
	if name == "." {
		_, name = r.url.Names()
	}
	found, err := locateIn(p.runners, dir, r.subdir, name)
	if err != nil {
		return source{}, fmt.Errorf("%s at %.12s: %w", r.url, filepath.Base(dir), err)
	}
	return found, nil
}

// locateIn finds the module called name at subdir of a checkout. It follows no link that leads out of the checkout.
func locateIn(runners *runner.Set, checkout, subdir, name string) (source, error) {
	for file := range filesAt(runners, subdir, name) {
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
		return source{verse: folder(runners, "", dir), module: name, file: path.Base(file)}, nil
	}
	return source{}, fmt.Errorf("there is no %s; name the flow's folder as the subdir", path.Join(subdir, entryFile))
}

// filesAt yields the files that may hold the module called name at subdir, in the order of the search.
func filesAt(runners *runner.Set, subdir, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		inLanguage := func(entry, extension string) (more bool) {
			files := []string{path.Join(subdir, name+extension), subdir + extension}
			if entry != "" {
				files = slices.Insert(files, 0, path.Join(subdir, entry))
			}
			if path.Ext(subdir) == extension {
				files = append(files, subdir)
			}
			return !slices.ContainsFunc(files, func(file string) bool { return !yield(file) })
		}
		if !inLanguage(entryFile, extension) {
			return
		}
		for l := range runners.All() {
			if !inLanguage(l.Entry, l.Extension) {
				return
			}
		}
	}
}

// open loads ref's module, and returns the name after the colon, if any. caller may be nil.
func (p *Pins) open(ctx context.Context, workspace string, caller *interp.Flow, ref string) (module *interp.Module, name string, err error) {
	if p.runners == nil { // a run takes no description from the cache
		p.runners = &runner.Set{Workspace: workspace, Afresh: true}
	}
	var found source
	location, name := split(ref)
	switch {
	case IsGit(location):
		found, err = p.locate(ctx, location)
	case caller == nil:
		found, err = locate(ctx, p.runners, location)
	case location == "" && name != "":
		return caller.Module(), name, nil
	default:
		found, err = locateFrom(ctx, p.runners, caller.Path, location)
	}
	module, err = p.load(ctx, location, found, err)
	return module, cmp.Or(name, found.flow), err
}

// Find is like [Find], or with a caller like [FindFrom], but it uses and adds to the pins.
func (p *Pins) Find(ctx context.Context, workspace string, caller *interp.Flow, ref string) (*interp.Flow, error) {
	module, name, err := p.open(ctx, workspace, caller, ref)
	if err != nil {
		return nil, err
	}
	return module.Flow(name)
}

// Texts holds the source of one shipped module and of all that it loads, by file name.
type Texts map[string]string

// IsShipped reports whether a path, or a position in a file, is in a flow inside the binary.
func IsShipped(path string) bool { return strings.HasPrefix(path, officialDir+"/") }

// load loads the module that a search for location has found; missing is the search's error, if any. A shipped module is loaded as
// it was when the run first asked for it, even if this release of hmz no longer has it.
func (p *Pins) load(ctx context.Context, location string, found source, missing error) (*interp.Module, error) {
	name := strings.TrimPrefix(location, officialDir+"/")
	texts := p.Shipped[name]
	switch {
	case missing == nil && found.verse.dir != officialDir:
		if p.Admit != nil {
			if err := p.Admit(found.path()); err != nil {
				return nil, err
			}
		}
		return found.load(ctx)
	case texts != nil:
		return texts.load(name)
	case missing != nil:
		return nil, missing
	}
	text, err := found.open()
	if err != nil {
		return nil, err
	}
	texts = Texts{found.file: string(text.Text)}
	text.Read = func(file string) ([]byte, error) {
		loaded, err := found.readBeside(file)
		texts[file] = string(loaded)
		return loaded, err
	}
	module, err := text.Load(name)
	if err != nil {
		return nil, err
	}
	if p.Shipped == nil {
		p.Shipped = map[string]Texts{}
	}
	p.Shipped[name] = texts
	p.added()
	return module, nil
}

func (t Texts) load(module string) (*interp.Module, error) {
	file := module + extension
	read := func(file string) ([]byte, error) { return []byte(t[file]), nil }
	return interp.Source{Path: filepath.Join(officialDir, file), Text: []byte(t[file]), Read: read}.Load(module)
}

func (p *Pins) added() {
	if p.Added != nil {
		p.Added()
	}
}
