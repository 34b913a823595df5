package gc

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
)

const day = 24 * time.Hour

// A fixture is a home and a workspace of a test's own.
type fixture struct {
	*testing.T
	home, workspace string
}

func newFixture(t *testing.T) fixture {
	top, err := filepath.EvalSymlinks(t.TempDir())
	f := fixture{t, top + "/home/.hmz", top + "/work"}
	f.check(err)
	f.check(os.Mkdir(f.workspace, 0o700))
	t.Setenv("HOME", top+"/home")
	t.Setenv("HUMANIZE_HOME", f.home)
	t.Setenv("TMPDIR", top)
	t.Setenv("XDG_CONFIG_HOME", top+"/home/.config")
	t.Setenv("GIT_CONFIG_GLOBAL", top+"/home/.gitconfig")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	f.sh(top, `mkdir -p "$HUMANIZE_HOME"`)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) sh(dir, script string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git -c user.name=t -c user.email=t@localhost commit -qm m; }; `+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// folder makes a folder of the home, and runs script in it.
func (f fixture) folder(name, script string) string {
	f.Helper()
	dir := filepath.Join(f.home, name)
	f.check(os.MkdirAll(dir, 0o700))
	f.sh(dir, script)
	return dir
}

// backdate makes all at or below the paths years old.
func (f fixture) backdate(paths ...string) {
	f.Helper()
	f.sh("/", "find "+strings.Join(paths, " ")+" -exec touch -t 202001010000 {} +")
}

// begin starts a run, whose journal says that it made the scratch folders.
func (f fixture) begin(resumes string, scratches ...string) *epic.Writer {
	f.Helper()
	time.Sleep(time.Millisecond) // names sort by the time
	w, err := epic.Create(epic.NewName(time.Now()), epic.Began{Workspace: f.workspace, PickedUp: resumes})
	f.check(err)
	f.Cleanup(func() { w.Held().Close() })
	lines := []byte("{}\n")
	for _, root := range scratches {
		line, err := json.Marshal(map[string]any{"op": effect.Scratch, "result": effect.DeriveResult{Root: effect.Bytes(root)}})
		f.check(err)
		lines = append(append(lines, line...), '\n')
	}
	f.check(os.WriteFile(filepath.Join(w.Dir(), journal.FileName), lines, 0o600))
	return w
}

// end ends a run, and returns its folder.
func (f fixture) end(w *epic.Writer, how event.How) string {
	f.Helper()
	f.check(w.End(event.Event{Kind: event.Ended, Ending: &event.Ending{How: how}}))
	w.Held().Close()
	return w.Dir()
}

// A verdict is the state that an item should get, and a part of the reason.
type verdict struct {
	state  State
	reason string
}

// expect collects, and checks that exactly the wanted paths are listed, and that only the removed ones have gone.
func (f fixture) expect(options Options, want map[string]verdict) {
	f.Helper()
	options.Workspace = f.workspace
	options.Warn = func(err error) { f.Errorf("warning: %v", err) }
	items, err := Collect(f.Context(), options)
	f.check(err)
	if len(items) != len(want) {
		f.Errorf("got %d items, want %d: %+v", len(items), len(want), items)
	}
	for _, item := range items {
		if v := want[item.Path]; item.State != v.state || !strings.Contains(item.Reason, v.reason) {
			f.Errorf("%s is %s (%s), want %+v", item.Path, item.State, item.Reason, v)
		}
		if _, err := os.Lstat(item.Path); (err != nil) != (item.State == Removed) {
			f.Errorf("%s is %s, and Lstat says %v", item.Path, item.State, err)
		}
	}
}

func removing(kinds ...Kind) Options { return Options{Kinds: kinds, Remove: true} }

func TestWhatIsOldGoesOnlyWhenAsked(t *testing.T) {
	f := newFixture(t)
	oldEpic := f.end(f.begin(""), event.HowDone)
	newEpic := f.end(f.begin(""), event.HowDone)
	oldScratch := f.folder("envs/w/scratch/old", "mkdir node_modules; touch node_modules/f; chmod a-w node_modules")
	touched := f.folder("envs/w/scratch/touched", "mkdir node_modules")
	f.backdate(oldEpic, oldScratch, touched)
	f.sh(touched, "touch node_modules/f")

	options := Options{Kinds: Kinds(), OlderThan: 30 * day}
	for _, old := range []State{Removable, Removed} {
		options.Remove = old == Removed
		f.expect(options, map[string]verdict{oldEpic: {state: old}, oldScratch: {state: old}, newEpic: {state: Recent}, touched: {state: Recent}})
	}
}

func TestALiveRunKeepsWhatItUsesOrMayUse(t *testing.T) {
	f := newFixture(t)
	used := f.folder("envs/w/scratch/used", "")
	unrelated := f.folder("envs/w/scratch/unrelated", "")
	f.backdate(used, unrelated)
	live := f.begin("", used)
	unjournaled := f.folder("envs/w/scratch/new", "sleep 0.02; touch .")
	f.expect(removing(Kinds()...), map[string]verdict{
		live.Dir(): {Kept, "is live"}, used: {Kept, "uses it"}, unjournaled: {Kept, "may use it"}, unrelated: {state: Removed},
	})
}

func TestAnUnfinishedRunKeepsItsFoldersWhileItsEpicStays(t *testing.T) {
	f := newFixture(t)
	needed := f.folder("envs/w/scratch/needed", "")
	spent := f.folder("envs/w/scratch/spent", "")
	failed := f.end(f.begin("", needed), event.HowFailed)
	done := f.end(f.begin("", spent), event.HowDone)
	f.expect(removing(Scratch), map[string]verdict{needed: {Kept, "a resume of " + filepath.Base(failed)}, spent: {state: Removed}})
	f.expect(removing(Epics, Scratch), map[string]verdict{failed: {state: Removed}, done: {state: Removed}, needed: {state: Removed}})
}

func TestAnOldEpicStaysWithItsNewerResume(t *testing.T) {
	f := newFixture(t)
	first := f.end(f.begin(""), event.HowFailed)
	resume := f.end(f.begin(filepath.Base(first)), event.HowDone)
	f.backdate(first)
	f.expect(Options{Kinds: []Kind{Epics}, OlderThan: day, Remove: true}, map[string]verdict{first: {Kept, "the newer epic"}, resume: {state: Recent}})
}

func TestAnEpicThatIsBeingResumedStays(t *testing.T) {
	f := newFixture(t)
	dir := f.end(f.begin(""), event.HowFailed)
	lock, err := journal.Hold(dir)
	f.check(err)
	defer lock.Close()
	f.expect(removing(Epics), map[string]verdict{dir: {Kept, "is being resumed"}})
}

func TestAScratchFolderWithWorkStays(t *testing.T) {
	f := newFixture(t)
	f.expect(removing(Scratch), map[string]verdict{
		f.folder("envs/w/scratch/notes", "echo 1 >notes"):       {Kept, `the only copy of "notes"`},
		f.folder("envs/w/scratch/repo", "mkdir -p lib/.git"):    {Kept, "holds a git repository"},
		f.folder("envs/w/scratch/half.part.7", "echo 1 >notes"): {state: Removed},
	})
}

func TestACloneStaysWhileItHasWorkOrIsHeld(t *testing.T) {
	f := newFixture(t)
	f.sh(f.workspace, "git init -q; echo 1 >a; commit")
	origin := &environment.Environment{Machine: machine.Local{}, Dir: f.workspace, Store: f.home + "/envs", Vars: os.Environ()}
	clone := func(id, script string) string {
		root := origin.StorePath(environment.Clones, id)
		lock, err := workcopy.Hold(t.Context(), origin, root)
		f.check(err)
		t.Cleanup(func() { lock.Close() })
		_, err = workcopy.Clone(t.Context(), origin, root)
		f.check(err)
		f.sh(root, script)
		if id != "held" {
			lock.Close()
		}
		return root
	}
	f.expect(removing(Clones), map[string]verdict{
		clone("clean", ""):                      {state: Removed},
		clone("held", ""):                       {Kept, "a live run uses it"},
		clone("edited", "echo 2 >a"):            {Kept, `the change to "a"`},
		clone("committed", "echo 2 >a; commit"): {Kept, "commits that exist nowhere else"},
	})
}

func TestACheckpointWithAnOnlyCopyStaysWithItsEpic(t *testing.T) {
	f := newFixture(t)
	f.sh(f.workspace, "echo mine >notes")
	w := f.begin("")
	_, err := checkpoint.Begin(t.Context(), f.workspace, w.Dir(), "", nil)
	f.check(err)
	f.sh(f.workspace, "rm notes")
	_, err = checkpoint.End(t.Context(), f.workspace, w.Dir())
	f.check(err)
	dir := f.end(w, event.HowDone)
	record := filepath.Join(f.home, "checkpoints", filepath.Base(dir)+".jsonl")

	f.expect(removing(Epics, Checkpoints), map[string]verdict{dir: {Kept, "only copy of notes"}, record: {Kept, "only copy of notes"}})
	f.sh(f.workspace, "echo mine >notes")
	f.expect(removing(Epics, Checkpoints), map[string]verdict{dir: {state: Removed}, record: {state: Removed}})
	f.sh(f.home, `test -z "$(ls checkpoints)"`)
}

func TestSavedWorkGoesOnlyWhenAskedForAlone(t *testing.T) {
	f := newFixture(t)
	saved := f.folder("salvage/run", "echo 1 >work")
	f.expect(removing(Kinds()...), map[string]verdict{saved: {Kept, "--only salvage"}})
	f.expect(removing(Salvage), map[string]verdict{saved: {state: Removed}})
}

func TestNothingIsRemovedThroughALink(t *testing.T) {
	f := newFixture(t)
	f.sh(f.workspace, "mkdir -p scratch/empty")
	f.folder("envs/w/scratch", "ln -s "+f.workspace+"/scratch/empty link; ln -s "+f.workspace+" ../../linked")
	f.expect(removing(Kinds()...), nil)
	f.sh(f.workspace, "test -d scratch/empty")
}

func TestAFolderThatChangesAfterItsInspectionStays(t *testing.T) {
	f := newFixture(t)
	dir := f.folder("envs/w/scratch/s", "sleep 0.02")
	found := measure(dir)
	f.sh(dir, "touch late")
	if err := found.discardUnchanged(f.home); err == nil || err.Error() != "it has just changed" {
		t.Errorf("got %v", err)
	}
	f.sh(dir, "test -e late")
}

func TestTheTrashOfAKilledCollectionIsEmptied(t *testing.T) {
	f := newFixture(t)
	trash := f.folder("envs/"+trashPrefix+"x", "touch f")
	f.expect(Options{Kinds: Kinds()}, nil)
	f.sh(trash, "test -e f")
	f.expect(removing(Kinds()...), nil)
	f.sh(f.home, "test ! -e "+trash)
}
