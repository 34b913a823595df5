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
)

// gitPatience bounds a git that reads what an agent has left, such as a pipe in an object's place.
const gitPatience = 5 * time.Minute

const scratchPrefix = ".scratch-"

// A scratch is a repository of hmz's own, and the only kind that this package runs git in.
// No setting, hook or filter of the user's or an agent's is in reach of it.
type scratch struct {
	ctx   context.Context
	dir   string
	env   []string // further variables
	index string   // the path of its index, if it is not the usual one
}

// newScratch makes one in the store, where no agent can reach it. The caller closes it.
func (f *forest) newScratch(ctx context.Context, sha256 bool) (*scratch, error) {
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

func (g *scratch) close()                  { _ = os.RemoveAll(g.dir) } // or hmz gc will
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
	cmd.Dir, cmd.Stdin, cmd.Stdout = g.path(in), strings.NewReader(input), out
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

// line is output for a command that prints one.
func (g *scratch) line(input string, args ...string) (string, error) {
	out, err := g.output(input, args...)
	return strings.TrimSpace(out), err
}

// put writes a file or a link of a tree into the scratch.
func (g *scratch) put(f *forest, name string, n *node) error {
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
func (g *scratch) withIndex(f *forest, git *node) (*scratch, error) {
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
func (f *forest) usesSHA256(git *node) bool {
	config := f.text(f.at(git, "config"))
	return strings.Contains(config, "sha256") && regexp.MustCompile(`(?im)^\s*objectformat\s*=\s*sha256`).MatchString(config)
}

// trackedPaths returns the paths in a git folder's index, sorted. An index that git cannot read has none.
func (f *forest) trackedPaths(git *node, worktree string) []string {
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
