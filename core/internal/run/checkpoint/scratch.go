package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/machine/fence"
)

// gitPatience bounds each git command. It could hang on what an agent has left, such as a pipe in place of an
// object.
const gitPatience = 5 * time.Minute

const scratchPrefix = ".scratch-"

// A scratch is a temporary repository of hmz's own, the only kind that this package runs git in. Git there sees no
// setting, hook or filter of the user's or an agent's.
type scratch struct {
	ctx   context.Context
	dir   string
	env   []string // further variables
	index string   // the path of its index, if it is not the usual one
}

// newScratch makes a scratch repository in the store, where no agent can reach it. The caller closes it.
func (f *trees) newScratch(ctx context.Context, sha256 bool) (*scratch, error) {
	dir, err := os.MkdirTemp(f.dir, scratchPrefix)
	if err != nil {
		return nil, err
	}
	config := "[core]\nrepositoryformatversion = 1\nprotectNTFS = false\nprotectHFS = false\nsafecrlf = false\nsplitIndex = false\n" +
		"attributesFile = /dev/null\nexcludesFile = /dev/null\nfsync = none\ncommitGraph = false\nmultiPackIndex = false\n"
	if sha256 {
		config += "[extensions]\nobjectformat = sha256\n"
	}
	g := &scratch{ctx: ctx, dir: dir}
	err = errors.Join(
		os.Mkdir(g.path("refs"), 0o700),
		os.Mkdir(g.path("objects"), 0o700),
		os.WriteFile(g.path("HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
		os.WriteFile(g.path("config"), []byte(config), 0o600),
	)
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *scratch) close()                  { _ = os.RemoveAll(g.dir) } // if this fails, hmz gc removes it
func (g *scratch) path(name string) string { return filepath.Join(g.dir, name) }

// with returns the same repository with more variables.
func (g *scratch) with(variables ...string) *scratch {
	return &scratch{g.ctx, g.dir, slices.Concat(g.env, variables), g.index}
}

// stream runs git in a folder of the scratch.
func (g *scratch) stream(out io.Writer, in, input string, args ...string) error {
	ctx, cancel := context.WithTimeout(g.ctx, gitPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = g.path(in)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = out
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "LC_ALL=C", "GIT_DIR=" + g.dir, "GIT_WORK_TREE=" + cmd.Dir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
	}, g.env...)
	var said bytes.Buffer
	cmd.Stderr = &said
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return fmt.Errorf("git %s: %w", args[0], context.Cause(ctx))
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not on PATH; install it")
	case err != nil:
		return fmt.Errorf("git %s: %w: %.500s", args[0], err, strings.TrimSpace(said.String()))
	}
	return nil
}

func (g *scratch) output(input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(&out, ".", input, args...)
	return out.String(), err
}

// line runs git, and returns its output less the space around it.
func (g *scratch) line(input string, args ...string) (string, error) {
	out, err := g.output(input, args...)
	return strings.TrimSpace(out), err
}

// put writes a file or a link of a tree into the scratch.
func (g *scratch) put(f *trees, name string, n *node) error {
	if err := os.MkdirAll(filepath.Dir(g.path(name)), 0o700); err != nil {
		return err
	}
	if n.is(link) {
		return os.Symlink(string(f.read(n)), g.path(name))
	}
	out, err := os.OpenFile(g.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|os.FileMode(n.perm&0o100))
	if err != nil {
		return err
	}
	if n.source != nil {
		_, err = out.Write(f.read(n))
	} else {
		err = f.copyTo(out, n)
	}
	return errors.Join(err, out.Close())
}

// withIndex returns the scratch with a copy of the index of a git folder, or with an empty one.
func (g *scratch) withIndex(f *trees, git *node) (*scratch, error) {
	dir, err := os.MkdirTemp(g.dir, "index")
	if err != nil {
		return nil, err
	}
	for _, n := range f.list(git) {
		switch {
		case !n.is(file):
		case n.name == "index":
			err = errors.Join(err, g.put(f, filepath.Base(dir)+"/index", n))
		case strings.HasPrefix(n.name, "sharedindex."):
			_ = g.put(f, n.name, n) // it may be there from another index
		}
	}
	indexed := g.with("GIT_INDEX_FILE=" + dir + "/index")
	indexed.index = dir + "/index"
	return indexed, err
}

// usesSHA256 reports whether a git folder names its objects by SHA-256.
func (f *trees) usesSHA256(git *node) bool {
	config := f.text(f.at(git, "config"))
	return strings.Contains(config, "sha256") && regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*sha256`).MatchString(config)
}

// trackedPaths returns the paths in a git folder's index, sorted. An index that git cannot read has none.
func (f *trees) trackedPaths(git *node, worktree string) []string {
	own := f.at(git, worktree)
	if !f.at(own, "index").is(file) {
		return nil
	}
	g, err := f.newScratch(context.Background(), f.usesSHA256(git))
	if err != nil {
		return nil
	}
	defer g.close()
	indexed, err := g.withIndex(f, own)
	if err != nil {
		return nil
	}
	listed, err := indexed.output("", "ls-files", "-z")
	if err != nil { // a sparse index needs this, which an older git does not know
		listed, _ = indexed.output("", "ls-files", "-z", "--sparse")
	}
	return fields(listed)
}

// fields splits what git prints under -z.
func fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// mergeText merges three versions of a file by lines. It reports false for a conflict, and for a binary file.
func (g *scratch) mergeText(base, ours, theirs []byte) ([]byte, bool, error) {
	err := errors.Join(os.WriteFile(g.path("base"), base, 0o600), os.WriteFile(g.path("ours"), ours, 0o600), os.WriteFile(g.path("theirs"), theirs, 0o600))
	if err != nil {
		return nil, false, err
	}
	merged, err := g.output("", "merge-file", "-p", "ours", "base", "theirs")
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return nil, false, nil
	}
	return []byte(merged), err == nil, err
}

// objects runs git on the objects of a repository that is being merged. It reads those on
// disk and those that only the checkpoints have, and writes new ones into a scratch.
type objects struct {
	*trees
	ctx     context.Context
	git     versions
	onDisk  string // the git folder
	scanned *node  // that folder as it is on disk; git.ours has more if it is the result of an earlier merge

	scratch *scratch // nil until it is needed
	err     error
}

// open returns the scratch repository, which it makes when first asked. On a failure it returns nil, and sets
// o.err.
func (o *objects) open() *scratch {
	if o.scratch == nil && o.err == nil {
		o.err = o.prepare()
	}
	if o.err != nil {
		return nil
	}
	return o.scratch
}

func (o *objects) prepare() error {
	g, err := o.newScratch(o.ctx, o.usesSHA256(o.git.theirs))
	if err != nil {
		return err
	}
	stores := []string{quotedPath(g.path("kept/objects"))}
	if live := filepath.Join(o.onDisk, "objects"); fence.Resolved(live) == live {
		stores = append(stores, quotedPath(live))
	}
	o.scratch = g.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(stores, ":"))
	err = os.MkdirAll(g.path("kept/objects"), 0o700)
	written := map[string]bool{}
	for _, git := range []*node{o.git.theirs, o.git.base, o.git.ours} {
		o.walk("objects", o.at(git, "objects"), func(name string, n *node) {
			if !n.is(file) || !objectName().MatchString(name) || o.same(n, o.at(o.scanned, name)) {
				return
			}
			parts := []string{name}
			if strings.HasPrefix(name, "objects/pack/") {
				pack := strings.TrimSuffix(name, filepath.Ext(name))
				parts = []string{pack + ".pack", pack + ".idx"} // one is of no use without the other
			}
			for _, part := range parts {
				if kept := o.at(git, part); kept.is(file) && !written[part] && err == nil {
					written[part] = true
					err = g.put(o.trees, "kept/"+part, kept)
				}
			}
		})
	}
	if shallow := o.at(o.git.theirs, "shallow"); shallow.is(file) && err == nil {
		err = g.put(o.trees, "shallow", shallow)
	}
	return err
}

// made returns the objects that git has written, by their paths in a git folder.
func (o *objects) made() map[string][]byte {
	if o.scratch == nil {
		return nil
	}
	made := map[string][]byte{}
	folders, _ := os.ReadDir(o.scratch.path("objects"))
	for _, sub := range folders {
		files, _ := os.ReadDir(o.scratch.path("objects/" + sub.Name()))
		for _, object := range files {
			if name := "objects/" + sub.Name() + "/" + object.Name(); objectName().MatchString(name) && o.err == nil {
				made[name], o.err = os.ReadFile(o.scratch.path(name))
			}
		}
	}
	return made
}

func (o *objects) close() {
	if o.scratch != nil {
		o.scratch.close()
	}
}

// quotedPath lets a path with a colon stand in one of git's lists.
func quotedPath(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
}
