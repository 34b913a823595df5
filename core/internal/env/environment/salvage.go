package environment

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// Salvaged is the folder of hmz's home that holds what was saved of removed copies, in a folder for each run.
const Salvaged = "salvage"

// salvageRefs name, in a copy that is about to go, the commits for its bundle.
const salvageRefs = "refs/worktree/hmz/salvage/"

// Salvage saves what would be lost with the copy at e.Dir, in a new folder of this machine
// inside the folder into. origin is what the copy was made from, or nil. It makes no folder
// for a copy that has nothing of its own.
func (e *Environment) Salvage(ctx context.Context, origin *Environment, into string) (err error) {
	// Without an origin, or with a .git that an agent has broken, a repository is files like any other.
	r := &repository{git: e.git()}
	var theirs *repository
	if origin != nil {
		if own, err := e.audited(ctx); err == nil && own.dir == e.Dir {
			r = own
		}
		if theirs, err = origin.auditedTree(ctx); err != nil {
			return err
		}
	}
	left, err := r.remainder(ctx, theirs, nil)
	if err != nil || left.describe() == "" {
		return err
	}
	folder := filepath.Join(into, path.Base(e.Dir)+"-"+randomHex(2))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := left.save(ctx, r, folder); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	// The copy is deleted next, so this must be on the disk first, with the folders above it.
	home := filepath.Dir(filepath.Dir(into))
	return syncTree(machine.Local{}, home, strings.TrimPrefix(folder, home+"/"))
}

// auditedTree is [Environment.tree] with a git that only looks.
func (e *Environment) auditedTree(ctx context.Context) (*repository, error) {
	r, err := e.audited(ctx)
	if isPlain(err) {
		return &repository{git: e.git()}, nil
	}
	return r, err
}

// save fills a folder with the remainder of the copy r, and a note on how to use it.
func (left remainder) save(ctx context.Context, r *repository, folder string) error {
	var note strings.Builder
	fmt.Fprintf(&note, "hmz removed %q, and saved here what only that folder had.\n", r.dir)
	if r.gitDir != "" {
		if head, _ := r.lookUp(ctx, "HEAD"); head != "" {
			fmt.Fprintf(&note, "Its HEAD was %s.\n", head)
		}
	}
	if len(left.files) > 0 {
		note.WriteString("\nfiles/ has its new, changed and ignored files, each at its path. Copy back what you need.\n")
		if err := left.saveFiles(ctx, r.env, filepath.Join(folder, "files")); err != nil {
			return err
		}
	}
	for i, h := range left.histories {
		name := fmt.Sprintf("commits-%d.bundle", i+1)
		fmt.Fprintf(&note, "\n%s has the commits, stashes and staged files of the repository in %q.\n", name, h.name)
		note.WriteString("In your own, `git bundle unbundle FILE` takes them in and lists them, and `git branch NAME ID` keeps one.\n")
		if err := h.save(ctx, filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	if len(left.deleted) > 0 {
		note.WriteString("\nIt had deleted these files:\n")
	}
	for _, name := range left.deleted {
		fmt.Fprintf(&note, "%q\n", name)
	}
	return os.WriteFile(filepath.Join(folder, "README"), []byte(note.String()), 0o600)
}

func (left remainder) saveFiles(ctx context.Context, from *Environment, folder string) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	here := &Environment{Machine: machine.Local{}, Dir: folder}
	_, err := from.carryTo(ctx, here, bundle.Choice{Names: left.files, Exact: true, AnyLink: true})
	return err
}

// save writes a git bundle, which needs a ref for each commit.
func (h history) save(ctx context.Context, name string) error {
	tips := h.tips
	if h.staged != "" {
		staged, err := h.r.commitIndex(ctx)
		if err != nil {
			return err
		}
		tips = append(slices.Clip(tips), staged)
	}
	var refs, updates []string
	for _, id := range tips {
		refs = append(refs, salvageRefs+id)
		updates = append(updates, "update "+salvageRefs+id+" "+id)
	}
	if err := h.r.fed(updates, "\n").run(ctx, "update-ref", "--stdin"); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = h.r.fed(append(refs, excluding(h.known)...), "\n").stream(ctx, file, "bundle", "create", "--quiet", "-", "--stdin")
	return errors.Join(err, file.Close())
}

// commitIndex returns a commit of what is staged, less the paths that have a conflict.
func (r *repository) commitIndex(ctx context.Context) (string, error) {
	index, err := r.indexEntries(ctx)
	if err != nil {
		return "", err
	}
	entries := map[string]entry{}
	for name, e := range index {
		if !e.unmerged {
			entries[name] = e.entry
		}
	}
	tree, err := r.amended(ctx, "", entries)
	if err != nil {
		return "", err
	}
	head, err := r.lookUp(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	return r.commitTree(ctx, tree, indexSubject, head)
}
