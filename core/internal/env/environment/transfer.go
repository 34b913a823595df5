package environment

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

// A transfer takes a checkout's files from one tree to another, and can be cut off anywhere.
//
// It works in passes. A pass merges the change with what is on disk, writes the new
// files in a staging folder, and then renames each into place. So a file is whole or
// untouched, and what is gone from the staging folder tells the next pass which files
// were written, even if the user has edited them since.
type transfer struct {
	r    *repository
	plan *transferPlan
	save func() error // puts the plan in the journal
	// modes are the permissions for some of the files, in place of those that they have or git gives them.
	modes map[string]fs.FileMode
	tell  func(string) // nil tells the environment's site
}

// A transferPlan is what outlives a crash.
type transferPlan struct {
	Token string `json:"token"` // names the staging folder, and marks hmz's lock on the index
	From  string `json:"from"`
	To    string `json:"to"`
	// Passes counts those that have begun, and Back says that the latest goes towards From.
	Passes int  `json:"passes,omitempty"`
	Back   bool `json:"back,omitempty"`
	// Written are the paths that the passes before the latest took to To.
	Written [][]byte `json:"written,omitempty"`
	Done    bool     `json:"done,omitempty"`
}

func newTransferPlan(from, to string) transferPlan {
	return transferPlan{Token: randomHex(6), From: from, To: to}
}

// A pass says what one run of a transfer does beside writing files.
type pass struct {
	back  bool
	index bool // it brings the index along, under git's lock
	// head, unless it is "", is HEAD's commit and ref, on two lines, as they must be once the lock is taken.
	head string
	// ref, unless it is "", moves from the plan's From to its To under that lock.
	ref string
	// yields, unless it is nil, picks the paths where a conflict leaves the user's version alone.
	yields func(name string) bool
}

// errChanged means that the checkout changed while a pass was being prepared.
var errChanged = errors.New("its files or its branch kept changing; try again when they are at rest")

// mostPasses bounds the tries at a checkout that keeps changing.
const mostPasses = 8

func (t *transfer) folder() string { return ".hmz-tmp-" + t.plan.Token }

// stage is the staging folder of the latest pass, from the top of the checkout.
func (t *transfer) stage() string { return path.Join(t.folder(), strconv.Itoa(t.plan.Passes)) }

// carryOut finishes the transfer. If it fails, it first takes back what has been written.
func (t *transfer) carryOut(ctx context.Context, how pass) error {
	if !t.plan.Done {
		if err := t.persist(ctx, how); err != nil {
			return t.abandon(ctx, how, err)
		}
		if err := t.markDone(); err != nil {
			return err
		}
	}
	return t.tidy(ctx)
}

// markDone notes what was written before the staging folder goes. It must still be
// taken back if the user switched branch just as it was being written.
func (t *transfer) markDone() error {
	dir, err := t.r.env.Machine.OpenDir(t.r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	t.plan.Written = toBytes(slices.Sorted(maps.Keys(t.written(dir))))
	t.plan.Done = true
	return t.save()
}

// abandon takes the transfer back, and returns the error to report for cause.
func (t *transfer) abandon(ctx context.Context, how pass, cause error) error {
	ctx = context.WithoutCancel(ctx)
	cause = t.r.blameFullDisk(cause)
	if how.ref != "" {
		// The script may have been ended after it moved the ref, and then nothing must be undone.
		tip, err := t.r.lookUp(ctx, how.ref)
		if err != nil || tip == t.plan.To {
			return unfinished(cause)
		}
	}
	if err := t.takeBack(ctx, how); err != nil {
		return unfinished(cause)
	}
	return cause
}

// unfinished ends the run, so that the step stays open for a resume to finish.
func unfinished(cause error) error {
	return failure.New(failure.Storage, "%v; only some of the files may have been written, and --resume writes the rest", cause)
}

// takeBack undoes what the transfer wrote, as far as the user's edits since allow.
func (t *transfer) takeBack(ctx context.Context, how pass) error {
	if t.plan.Token == "" {
		return nil
	}
	dir, err := t.r.env.Machine.OpenDir(t.r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if len(t.written(dir)) > 0 {
		back := pass{back: true, index: how.index, yields: func(string) bool { return true }}
		if err := t.persist(ctx, back); err != nil {
			return err
		}
	}
	// Any path that is still counted as written is the user's from now on.
	t.plan.Done, t.plan.Written = false, nil
	t.plan.Passes++
	if err := t.tidy(ctx); err != nil {
		return err
	}
	return t.save()
}

// tidy removes the staging folder and hmz's copies of the index.
func (t *transfer) tidy(ctx context.Context) error {
	return t.git().script(context.WithoutCancel(ctx), tidyScript, t.folder(), t.r.gitDir, t.plan.Token)
}

// git may write the checkout's files.
func (t *transfer) git() git {
	g := t.r.git
	g.needs.Files = true
	return g
}

// persist makes passes until one finds the checkout at rest.
func (t *transfer) persist(ctx context.Context, how pass) error {
	for range mostPasses {
		err := t.run(ctx, how)
		if statusOf(err) != statusChanged {
			return err
		}
	}
	return errChanged
}

// written returns the paths that the passes so far have taken to To.
func (t *transfer) written(dir machine.Dir) map[string]bool {
	written := map[string]bool{}
	for _, name := range t.plan.Written {
		written[string(name)] = true
	}
	if _, err := dir.Lstat(path.Join(t.stage(), "begun")); err != nil {
		return written
	}
	moved := slices.DeleteFunc(t.readList(dir, "moves"), func(name string) bool { return isFile(dir, path.Join(t.stage(), "new", name)) })
	deleted := slices.DeleteFunc(t.readList(dir, "deletions"), func(name string) bool { return isFile(dir, name) })
	for _, name := range slices.Concat(moved, deleted) {
		if t.plan.Back {
			delete(written, name)
		} else {
			written[name] = true
		}
	}
	return written
}

// writeList puts paths where the scripts find them. Each starts with ./, so none is taken for an option.
func (t *transfer) writeList(dir machine.Dir, list string, paths []string) error {
	var content bytes.Buffer
	for _, name := range paths {
		content.WriteString("./" + name + "\x00")
	}
	return dir.WriteFile(path.Join(t.stage(), list), content.Bytes())
}

func (t *transfer) readList(dir machine.Dir, list string) (paths []string) {
	content, _ := fs.ReadFile(dir, path.Join(t.stage(), list)) // the user may have cleaned it away
	for name := range strings.SplitSeq(string(content), "\x00") {
		if name != "" {
			paths = append(paths, strings.TrimPrefix(name, "./"))
		}
	}
	return paths
}

// begin notes a new pass in the journal, and then makes its folder in place of the last one's.
func (t *transfer) begin(dir machine.Dir, back bool) (written map[string]bool, err error) {
	written = t.written(dir)
	t.plan.Written = toBytes(slices.Sorted(maps.Keys(written)))
	t.plan.Back, t.plan.Done = back, false
	t.plan.Passes++
	if err := t.save(); err != nil {
		return nil, err
	}
	if err := dir.RemoveAll(t.folder()); err != nil {
		return nil, err
	}
	return written, dir.WriteFile(path.Join(t.folder(), ".gitignore"), []byte("*\n"))
}

// run makes one pass.
func (t *transfer) run(ctx context.Context, how pass) error {
	dir, err := t.r.env.Machine.OpenDir(t.r.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	written, err := t.begin(dir, how.back)
	if err != nil {
		return err
	}
	if how.index {
		if err := t.r.awaitLocks(ctx, "index.lock"); err != nil {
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
	if how.index {
		if err := s.prepareIndex(ctx, files); err != nil {
			return err
		}
	}
	if err := s.stageFiles(ctx, files); err != nil {
		return err
	}
	locks := ""
	if how.index {
		locks = "yes"
	}
	err = t.git().script(context.WithoutCancel(ctx), switchScript, t.stage(), t.r.gitDir, t.plan.Token, locks, how.head, how.ref, t.plan.From, t.plan.To)
	if err != nil {
		return err
	}
	// The files' contents are on the disk already. This is for their new names.
	if err := dir.Sync(slices.Collect(maps.Keys(files))); err != nil || !how.index {
		return err
	}
	return t.r.syncState(how.ref)
}
