package diff

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/watch"
	"hmz.local/core/internal/machine"
)

// keptPatch is how many bytes of a turn's patch are recorded: 4 MiB, less room for a note that it was cut.
const keptPatch = 4<<20 - 100

// A Tracker tells what changes in a repository's files between two moments. The repository gains nothing by it.
// It is not safe for concurrent use, and is of no use after an error.
//
// On this machine it first asks a [watch.Tree] what has changed. If nothing has, it starts no git. If a few
// paths of a large tree have, git looks at only those. Otherwise, and on other machines, git looks at everything.
type Tracker struct {
	index  index
	files  *watch.Tree // nil on another machine
	marks  int
	forced forced
	loan   loan // set by a [Pool]

	// rules are the files outside the tree that say what git ignores. They are nil
	// if they have yet to be found or may have changed, and then no scan counts.
	rules *rules
	// original is the repository's index as it was when it was copied. It is nil if the rules have changed since.
	original watch.Files
}

// NewTracker returns a Tracker for e, which the caller closes. It returns nil for a folder of this machine that is
// plainly in no repository.
func NewTracker(ctx context.Context, e *environment.Environment) (*Tracker, error) {
	if e.Machine.IsLocal() && !git.MayBeRepository(e.Dir) {
		return nil, nil //nolint:nilnil // there is nothing to track, and that is no fault
	}
	t := &Tracker{index: index{env: *e}}
	if e.Machine.IsLocal() {
		t.files = &watch.Tree{Root: e.Dir, Except: []string{git.HmzDir}, Ignored: t.index.ignored}
	}
	var err error
	t.index.env.TempDir, err = e.Machine.PrivateDir(ctx)
	return t, err
}

// Renew makes the tracker as good as a new one. A tracker goes on following a file that git has come to
// ignore, so it may have to copy the index again.
func (t *Tracker) Renew() {
	if t.rules == nil || t.original == nil || t.rules.HaveChanged() || t.original.HaveChanged() {
		t.index.reset()
		t.forced = forced{}
		t.rules = nil
	}
}

// Mark notes the files as they are now, for [Tracker.SinceMark].
func (t *Tracker) Mark(ctx context.Context) error {
	t.marks++
	if !t.index.exists {
		defer t.stampIndex(time.Now())
	}
	changes, err := t.look(ctx, watch.Quick)
	if err != nil {
		return err
	}
	switch {
	case changes.None() || t.addOnly(ctx, changes, nil):
		return nil
	case t.files != nil && t.rules == nil:
		return t.markAfresh(ctx)
	}
	return t.addAll(ctx, io.Discard, saveTree)
}

// markAfresh has git look at everything, and name its rules. The scan comes
// first, so that the next one finds whatever changes while git is at work.
func (t *Tracker) markAfresh(ctx context.Context) error {
	began := time.Now()
	isCopied, isKnown := !t.index.exists, t.files.Size() > 0
	changes, _ := t.files.Scan(ctx, t.effort(watch.Quick)) // it gives up after a failure
	t.index.doubted = append(t.index.doubted, changes.Backdated...)
	if isKnown {
		_ = t.files.Reconsider(ctx) // so does this
	}
	if t.files.Size() == 0 { // the scan has given up, so rules would be of no use
		return t.addAll(ctx, io.Discard, saveTree)
	}
	var settings strings.Builder
	steps := []string{saveTree, printSettings}
	if !isCopied {
		steps = append(steps, findPlaces)
	}
	if err := t.addAll(ctx, &settings, steps...); err != nil {
		return err
	}
	t.files.Confirm()
	places, err := t.index.read("places")
	if err != nil {
		return err
	}
	t.rules = findRules(&t.index.env, places, settings.String(), began)
	if isCopied && t.rules != nil {
		t.original = watch.StampFiles(began, t.rules.index)
	}
	return nil
}

// SinceMark returns the patch from the last [Tracker.Mark] to the files as they are now. It cuts a long one short.
// Each call needs a mark of its own.
func (t *Tracker) SinceMark(ctx context.Context) (string, error) {
	changes, err := t.look(ctx, watch.Thorough)
	if err != nil || changes.None() {
		return "", err
	}
	patch := &machine.Excerpt{Head: keptPatch}
	if t.addOnly(ctx, changes, patch) {
		return patch.String(), nil
	}
	patch = &machine.Excerpt{Head: keptPatch}
	err = t.index.addAll(ctx, patch, t.index.sinceMark(), t.saveTreeIfUsed(), printPatch)
	t.confirm()
	return patch.String(), err
}

// SinceOrigin returns the patch from the files that a clone or a worktree began with. It ends any mark.
func (t *Tracker) SinceOrigin(ctx context.Context) (string, error) {
	patch := &machine.Excerpt{Head: keptPatch}
	changes, err := t.look(ctx, watch.Thorough)
	if err != nil {
		return "", err
	}
	if changes.None() || t.addOnly(ctx, changes, nil) {
		err = t.index.run(ctx, patch, sinceOrigin, printPatch)
	} else {
		err = t.addAll(ctx, patch, t.saveTreeIfUsed(), sinceOrigin, printPatch)
	}
	return patch.String(), err
}

// Close removes the tracker's folder.
func (t *Tracker) Close() error {
	if t.files != nil {
		t.files.Close()
	}
	return machine.RemoveAll(t.index.env.Machine, t.index.env.TempDir)
}

// look returns what may have changed since git last looked.
func (t *Tracker) look(ctx context.Context, effort watch.Effort) (watch.Changes, error) {
	changes := t.scan(ctx, effort)
	hasMore, err := t.followForced(ctx, changes)
	if hasMore {
		t.rules, t.original = nil, nil
		changes = watch.Changes{All: true}
	}
	return changes, err
}

// scan returns what may have changed among the files that the tracker follows.
func (t *Tracker) scan(ctx context.Context, effort watch.Effort) watch.Changes {
	if t.rules == nil {
		return watch.Changes{All: true}
	}
	changes, err := t.files.Scan(ctx, t.effort(effort))
	if len(changes.Missed) > 0 {
		t.addOnly(ctx, watch.Changes{Paths: changes.Missed}, nil) // they belong to the mark
	}
	t.index.doubted = changes.Backdated
	isRule := func(name string) bool { return strings.EqualFold(path.Base(name), ".gitignore") }
	if err != nil || t.files.Size() == 0 || t.rules.HaveChanged() || slices.ContainsFunc(changes.Paths, isRule) {
		t.rules, t.original = nil, nil
		return watch.Changes{All: true}
	}
	return changes
}

// effort leaves a large tree unread until the second mark, since a run of one turn would gain nothing.
func (t *Tracker) effort(wanted watch.Effort) watch.Effort {
	switch {
	case t.marks == 1:
		return watch.IfSmall
	case t.index.isOdd():
		return watch.Thorough // what a quick scan misses could not be added to the mark later
	}
	return wanted
}

// addOnly has git look at only the changed paths, if that is right and saves time, and reports whether it did.
func (t *Tracker) addOnly(ctx context.Context, changes watch.Changes, patch io.Writer) bool {
	const maxPaths = 200 // git compares each with all the others
	const minSize = 2000 // in a smaller tree, the further starts of git cost more than they save
	if changes.All || len(changes.Paths) > maxPaths || t.files.Size() < minSize || t.rules.foldsNames {
		return false
	}
	if !t.index.addOnly(ctx, changes.Paths, patch) {
		return false
	}
	t.index.doubted = nil
	if changes.HasNewFolder {
		t.confirm()
	}
	return true
}

func (t *Tracker) addAll(ctx context.Context, stdout io.Writer, after ...string) error {
	err := t.index.addAll(ctx, stdout, "", after...)
	t.confirm()
	return err
}

func (t *Tracker) confirm() {
	if t.rules != nil {
		t.files.Confirm()
	}
}

// saveTreeIfUsed returns saveTree, unless the next mark must save one anyway.
func (t *Tracker) saveTreeIfUsed() string {
	if t.rules == nil {
		return ""
	}
	return saveTree
}
