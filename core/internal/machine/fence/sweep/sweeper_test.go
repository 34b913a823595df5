package sweep

import (
	"os"
	"path/filepath"
	"testing"
)

// someWatches returns the watches of so many processes that guard one file, which does not exist.
func someWatches(t *testing.T, count int) (all []*Watch, guarded string) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	s := &Sweeper{records: &records{dir: filepath.Join(t.TempDir(), "run")}}
	if err := os.Mkdir(s.records.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	guarded = filepath.Join(dir, "hook")
	for range count {
		w, err := s.Watch(Scope{Roots: []string{dir}, Guards: []Guard{{Path: guarded, Tree: dir}}}, func(Undone) {})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, w)
	}
	return all, guarded
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestWakingEveryProcessAsksEachAtMostTwice(t *testing.T) {
	all, _ := someWatches(t, 30)
	asked := 0
	for _, w := range all {
		w.Rest(func() bool { asked++; return true })
	}
	for _, w := range all {
		w.Wake()
	}
	if asked > 2*len(all) {
		t.Errorf("%d processes were asked %d times whether they rest", len(all), asked)
	}
}

func TestAChangeIsTheUsersOnlyIfEveryRestingProcessIsStillIdle(t *testing.T) {
	for _, lastIsIdle := range []bool{true, false} {
		all, guarded := someWatches(t, 3)
		for i, w := range all {
			w.Rest(func() bool { return i < 2 || lastIsIdle })
		}
		if err := os.WriteFile(guarded, []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
		all[0].Wake()
		all[1].Wake()
		if exists(guarded) != lastIsIdle {
			t.Errorf("with the last process idle: %v, the file is there: %v", lastIsIdle, exists(guarded))
		}
	}
}

func TestStartsShareOnlyASweepThatBeganAfterTheyAsked(t *testing.T) {
	all, guarded := someWatches(t, 1)
	w, s := all[0], all[0].sweeper
	first, second := s.clock.Add(1), s.clock.Add(1)
	w.sweepAfter(first)
	if err := os.WriteFile(guarded, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.sweepAfter(second)
	if !exists(guarded) {
		t.Error("two starts that asked together each had a sweep")
	}
	s.SweepIn(filepath.Dir(guarded))
	if exists(guarded) {
		t.Error("a later start made do with an earlier sweep")
	}
}

// The test hangs if it fails.
func TestAWatchWithoutRootsPassesTheQueue(t *testing.T) {
	all, _ := someWatches(t, 1)
	s := all[0].sweeper
	s.queue.Lock()
	w, err := s.Watch(Scope{Guards: all[0].scope.Guards}, func(Undone) {})
	if err != nil {
		t.Fatal(err)
	}
	w.End()
}
