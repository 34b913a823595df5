package unsaved

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/snapshot"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/machine"
)

// Folder is the folder of hmz's home that holds what was saved of removed copies, in a folder for each run.
const Folder = "salvage"

// bundleRefs is the prefix of the refs that name the commits for a bundle, in a copy that is about to be removed.
const bundleRefs = "refs/worktree/hmz/salvage/"

// Save saves what would be lost with the copy at e.Dir. It does so in a new folder inside into, on this machine,
// and makes none if nothing would be lost. origin is what the copy was made from, or nil.
func Save(ctx context.Context, e *environment.Environment, origin *environment.Environment, commits Commits, into string) (err error) {
	// Without an origin, or with a .git that an agent has broken, the copy is saved as plain files.
	r := git.Plain(e)
	var theirs *git.Repo
	if origin != nil {
		if own, err := git.OpenInert(ctx, e); err == nil && own.Dir == e.Dir {
			r = own
		}
		if theirs, err = git.OpenOrPlain(ctx, origin, git.OpenInert); err != nil {
			return err
		}
	}
	left, err := findRemainder(ctx, r, theirs, nil, commits)
	if err != nil || left.describe() == "" {
		return err
	}
	folder := filepath.Join(into, path.Base(e.Dir)+"-"+environment.RandomHex(2))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := left.save(ctx, r, folder); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	// The copy is deleted next, so this must be on the disk first, with the folders above it.
	home := filepath.Dir(filepath.Dir(into))
	return environment.SyncTree(machine.Local{}, home, strings.TrimPrefix(folder, home+"/"))
}

// save fills a folder with the remainder of the copy r, and a note on how to use it.
func (left remainder) save(ctx context.Context, r *git.Repo, folder string) error {
	var note strings.Builder
	fmt.Fprintf(&note, "hmz removed %q, and saved here what only that folder had.\n", r.Dir)
	if r.GitDir != "" {
		if head, _ := r.LookUp(ctx, "HEAD"); head != "" {
			fmt.Fprintf(&note, "Its HEAD was %s.\n", head)
		}
	}
	if len(left.files) > 0 {
		note.WriteString("\nfiles/ has its new, changed and ignored files, each at its path. Copy back what you need.\n")
		if err := left.saveFiles(ctx, r.Env, filepath.Join(folder, "files")); err != nil {
			return err
		}
	}
	for i, h := range left.histories {
		name := fmt.Sprintf("commits-%d.bundle", i+1)
		fmt.Fprintf(&note, "\n%s has the commits, stashes and staged files of the repository in %q.\n", name, h.name)
		note.WriteString("In your own, `git bundle unbundle FILE` takes them in and lists them, and `git branch NAME ID` keeps one.\n")
		note.WriteString(h.sparedNote())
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

func (left remainder) saveFiles(ctx context.Context, from *environment.Environment, folder string) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	here := &environment.Environment{Machine: machine.Local{}, Dir: folder}
	_, err := from.CopyTo(ctx, here, bundle.Choice{Names: left.files, Exact: true, AnyLink: true})
	return err
}

// save writes the history to a git bundle. A bundle needs a ref for each commit, so this makes those first.
func (h history) save(ctx context.Context, name string) error {
	tips := h.tips
	if h.staged != "" {
		staged, err := commitIndex(ctx, h.r)
		if err != nil {
			return err
		}
		tips = append(slices.Clip(tips), staged)
	}
	tips, err := h.withoutSpared(ctx, tips)
	if err != nil {
		return err
	}
	var refs, updates []string
	for _, id := range tips {
		refs = append(refs, bundleRefs+id)
		updates = append(updates, "update "+bundleRefs+id+" "+id)
	}
	if err := h.r.WithInput(updates, "\n").Run(ctx, "update-ref", "--stdin"); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = h.r.WithInput(append(refs, excluding(h.known)...), "\n").Stream(ctx, file, "bundle", "create", "--quiet", "-", "--stdin")
	return errors.Join(err, file.Close())
}

// commitIndex returns a commit of what is staged, less the paths that have a conflict.
func commitIndex(ctx context.Context, r *git.Repo) (string, error) {
	index, err := r.IndexEntries(ctx)
	if err != nil {
		return "", err
	}
	entries := map[string]git.Entry{}
	for name, e := range index {
		if !e.Unmerged {
			entries[name] = e.Entry
		}
	}
	tree, err := r.Amended(ctx, "", entries)
	if err != nil {
		return "", err
	}
	head, err := r.LookUp(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	return r.CommitTree(ctx, tree, snapshot.IndexSubject, head)
}
