// Package transfer takes the files of a checkout from one git tree to another. It keeps the
// user's own edits, and it can be finished or taken back after a crash at any point.
// Applying, landing and rewinding all write files through it.
package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A Transfer takes a checkout's files from one tree to another, and can be cut off anywhere.
//
// It works in passes. A pass merges the change with what is on disk, writes the new
// files in a staging folder, and then renames each into place. So a file is whole or
// untouched, and what is gone from the staging folder tells the next pass which files
// were written, even if the user has edited them since.
type Transfer struct {
	Repo *git.Repo
	Plan *Plan
	Save func() error // puts the plan in the journal
	// Modes are the permissions for some of the files, in place of those that they have or git gives them.
	Modes map[string]fs.FileMode
	Tell  func(string) // gets notices for the user; nil sends them to the environment's Fencer
}

// A Plan is the part of a transfer that is kept in the journal, so that a resume can finish it.
type Plan struct {
	Token string `json:"token"` // names the staging folder, and marks hmz's lock on the index
	From  string `json:"from"`
	To    string `json:"to"`
	// Passes counts the passes that have begun. Back says that the latest one goes from To back to From.
	Passes int  `json:"passes,omitempty"`
	Back   bool `json:"back,omitempty"`
	// Written are the paths that the passes before the latest took to To.
	Written [][]byte `json:"written,omitempty"`
	Done    bool     `json:"done,omitempty"`
}

// NewPlan returns the plan for a new transfer between two trees.
func NewPlan(from, to string) Plan {
	return Plan{Token: environment.RandomHex(6), From: from, To: to}
}

// A Pass says what each pass of a transfer does beside writing files.
type Pass struct {
	back  bool // it goes from To back to From
	Index bool // it brings the index along, under git's lock
	// Head, unless it is "", is HEAD's commit and ref, on two lines, as they must be once the lock is taken.
	Head string
	// Ref, unless it is "", moves from the plan's From to its To under that lock.
	Ref string
	// Yields, unless it is nil, picks the paths where a conflict leaves the user's version alone.
	Yields func(name string) bool
}

// ErrChanged means that the checkout changed while a pass was being prepared.
var ErrChanged = errors.New("its files or its branch kept changing; try again when they are at rest")

// MostPasses bounds the tries at a checkout that keeps changing.
const MostPasses = 8

func (t *Transfer) folder() string { return ".hmz-tmp-" + t.Plan.Token }

// stage is the staging folder of the latest pass, from the top of the checkout.
func (t *Transfer) stage() string { return path.Join(t.folder(), strconv.Itoa(t.Plan.Passes)) }

// Finish carries the transfer through to its end. If it fails, it first takes back what has been written.
func (t *Transfer) Finish(ctx context.Context, how Pass) error {
	if !t.Plan.Done {
		if err := t.retry(ctx, how); err != nil {
			return t.Abandon(ctx, how, err)
		}
		if err := t.markDone(); err != nil {
			return err
		}
	}
	return t.Clean(ctx)
}

// markDone records the written paths in the plan before the staging folder is removed. They must still be taken
// back if it turns out that the user switched branch meanwhile.
func (t *Transfer) markDone() error {
	dir, err := t.Repo.Env.Machine.OpenDir(t.Repo.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	t.Plan.Written = ToBytes(slices.Sorted(maps.Keys(t.written(dir))))
	t.Plan.Done = true
	return t.Save()
}

// Abandon undoes the transfer after it has failed with the error cause, unless the ref has moved already. It returns the error to report.
func (t *Transfer) Abandon(ctx context.Context, how Pass, cause error) error {
	ctx = context.WithoutCancel(ctx)
	cause = t.Repo.BlameFullDisk(cause)
	if how.Ref != "" {
		// The script may have been ended after it moved the ref, and then nothing must be undone.
		tip, err := t.Repo.LookUp(ctx, how.Ref)
		if err != nil || tip == t.Plan.To {
			return Unfinished(cause)
		}
	}
	if err := t.TakeBack(ctx, how); err != nil {
		return Unfinished(cause)
	}
	return cause
}

// Unfinished wraps cause in a failure that ends the run. The step then stays open in the journal, and a resume
// finishes it.
func Unfinished(cause error) error {
	return failure.New(failure.Storage, "%v; only some of the files may have been written, and --resume writes the rest", cause)
}

// TakeBack undoes what the transfer wrote, as far as the user's edits since allow.
func (t *Transfer) TakeBack(ctx context.Context, how Pass) error {
	if t.Plan.Token == "" {
		return nil
	}
	dir, err := t.Repo.Env.Machine.OpenDir(t.Repo.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if len(t.written(dir)) > 0 {
		back := Pass{back: true, Index: how.Index, Yields: func(string) bool { return true }}
		if err := t.retry(ctx, back); err != nil {
			return err
		}
	}
	// Any path that is still counted as written is the user's from now on.
	t.Plan.Done = false
	t.Plan.Written = nil
	t.Plan.Passes++
	if err := t.Clean(ctx); err != nil {
		return err
	}
	return t.Save()
}

// Unlock removes the lock on the index if this transfer left it when it was killed.
func (t *Transfer) Unlock(ctx context.Context) error {
	return t.Repo.Shell(ctx, unlockScript, t.Repo.GitDir, t.Plan.Token)
}

// Clean removes the staging folder and hmz's copies of the index.
func (t *Transfer) Clean(ctx context.Context) error {
	if t.isClean() {
		return nil
	}
	return t.Repo.WritingFiles().Script(context.WithoutCancel(ctx), tidyScript, t.folder(), t.Repo.GitDir, t.Plan.Token)
}

// isClean reports whether it is sure that the transfer has left nothing to remove.
func (t *Transfer) isClean() bool {
	if hasStage, err := t.Repo.Env.Has(t.Repo.Dir, t.folder()); hasStage || err != nil {
		return false
	}
	dir, err := t.Repo.Env.Machine.OpenDir(t.Repo.GitDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir, ".")
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), "index.hmz-"+t.Plan.Token) })
}

// retry makes passes until one finds that the checkout did not change while it was being prepared.
func (t *Transfer) retry(ctx context.Context, how Pass) error {
	for range MostPasses {
		err := t.makePass(ctx, how)
		if environment.ExitStatus(err) != statusChanged {
			return err
		}
	}
	return ErrChanged
}

// written returns the paths that the passes so far have taken to To.
func (t *Transfer) written(dir machine.Dir) map[string]bool {
	written := map[string]bool{}
	for _, name := range t.Plan.Written {
		written[string(name)] = true
	}
	if _, err := dir.Lstat(path.Join(t.stage(), "begun")); err != nil {
		return written
	}
	moved := slices.DeleteFunc(t.readList(dir, "moves"), func(name string) bool { return environment.IsFile(dir, path.Join(t.stage(), "new", name)) })
	deleted := slices.DeleteFunc(t.readList(dir, "deletions"), func(name string) bool { return environment.IsFile(dir, name) })
	for _, name := range slices.Concat(moved, deleted) {
		if t.Plan.Back {
			delete(written, name)
		} else {
			written[name] = true
		}
	}
	return written
}

// writeList writes a list of paths in the staging folder, for the scripts. Each starts with ./, so none is taken
// for an option.
func (t *Transfer) writeList(dir machine.Dir, list string, paths []string) error {
	var content bytes.Buffer
	for _, name := range paths {
		content.WriteString("./" + name + "\x00")
	}
	return dir.WriteFile(path.Join(t.stage(), list), content.Bytes())
}

func (t *Transfer) readList(dir machine.Dir, list string) (paths []string) {
	content, _ := fs.ReadFile(dir, path.Join(t.stage(), list)) // the user may have cleaned it away
	for name := range strings.SplitSeq(string(content), "\x00") {
		if name != "" {
			paths = append(paths, strings.TrimPrefix(name, "./"))
		}
	}
	return paths
}

// begin records a new pass in the journal, and replaces the last pass's staging folder. It returns the paths that
// earlier passes wrote.
func (t *Transfer) begin(dir machine.Dir, back bool) (written map[string]bool, err error) {
	written = t.written(dir)
	t.Plan.Written = ToBytes(slices.Sorted(maps.Keys(written)))
	t.Plan.Back = back
	t.Plan.Done = false
	t.Plan.Passes++
	if err := t.Save(); err != nil {
		return nil, err
	}
	if err := dir.RemoveAll(t.folder()); err != nil {
		return nil, err
	}
	return written, dir.WriteFile(path.Join(t.folder(), ".gitignore"), []byte("*\n"))
}

// makePass looks at the checkout, stages the new files and index, and switches them into place.
func (t *Transfer) makePass(ctx context.Context, how Pass) error {
	dir, err := t.Repo.Env.Machine.OpenDir(t.Repo.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	written, err := t.begin(dir, how.back)
	if err != nil {
		return err
	}
	if how.Index {
		if err := t.Repo.AwaitLocks(ctx, "index.lock"); err != nil {
			return err
		}
	}
	s, err := t.survey(ctx, dir, how, written)
	if err != nil {
		return err
	}
	files, err := s.mergeFiles(ctx)
	if err != nil {
		return err
	}
	if how.Index {
		if err := s.prepareIndex(ctx, files); err != nil {
			return err
		}
	}
	if err := s.stageFiles(ctx, files); err != nil {
		return err
	}
	locks := ""
	if how.Index {
		locks = "yes"
	}
	err = t.Repo.WritingFiles().Script(context.WithoutCancel(ctx), switchScript, t.stage(), t.Repo.GitDir, t.Plan.Token, locks, how.Head, how.Ref, t.Plan.From, t.Plan.To)
	if err != nil {
		return err
	}
	// The files' contents are on the disk already. This is for their new names.
	if err := dir.Sync(slices.Collect(maps.Keys(files))); err != nil || !how.Index {
		return err
	}
	return t.Repo.SyncState(how.Ref)
}

// ToBytes prepares paths for JSON, whose strings must be UTF-8.
func ToBytes(paths []string) (encoded [][]byte) {
	for _, name := range paths {
		encoded = append(encoded, []byte(name))
	}
	return encoded
}

// ReplacedFolder lies in a git folder, and holds the files that hmz has replaced and that git cannot give back.
const ReplacedFolder = "hmz-replaced"

// keepScript copies the paths on its input into the folder $1.
const keepScript = `
	umask 077; mkdir -p "$1"
	xargs -0 sh -ec 'for name; do mkdir -p "$0/${name%/*}"; cp -Rp -P "$name" "$0/${name%/*}/"; done' "$1"`

// KeepReplaced copies files and folders, as they are, to a private folder. They stay out of git's
// objects, which a push could take along. The copying is fenced as hmz's own git is, so it cannot copy a file that the fence hides.
func (t *Transfer) KeepReplaced(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var listed []string
	for _, name := range names {
		listed = append(listed, "./"+name)
	}
	r := t.Repo
	folder := path.Join(ReplacedFolder, environment.NewStamp())
	if err := r.WithInput(listed, "\x00").Shell(ctx, keepScript, path.Join(r.CommonDir, folder)); err != nil {
		return err
	}
	if err := environment.SyncTree(r.Env.Machine, r.CommonDir, folder); err != nil {
		return err
	}
	text := fmt.Sprintf("hmz replaces %s, which git ignores or does not store exactly; copy what you need back from %s", git.QuoteNames(names), path.Join(r.CommonDir, folder))
	if t.Tell != nil {
		t.Tell(text)
	} else if r.Env.Fencer != nil {
		r.Env.Fencer.Tell(machine.Notice{Text: text})
	}
	return nil
}
