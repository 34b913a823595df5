package gc

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/event"
)

// A lineage is a run and its resumes, oldest first. Each reads the conversations of those before it.
type lineage struct{ epics []*record }

func (l *lineage) name() string { return l.epics[len(l.epics)-1].Name }

func (l *lineage) live() bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool { return r.live })
}

func (l *lineage) resumable() bool {
	for _, r := range slices.Backward(l.epics) {
		if r.journaled && !r.Imported {
			return r.State != string(event.HowDone)
		}
	}
	return false
}

// hold takes the lock that a resume takes, on each epic.
func (l *lineage) hold() (release func(), err error) {
	var held []io.Closer
	release = func() {
		for _, lock := range held {
			lock.Close()
		}
	}
	for _, r := range l.epics {
		lock, err := journal.Hold(r.Dir)
		if errors.Is(err, journal.ErrHeld) {
			err = kept(r.Name + " is being resumed")
		}
		if err == nil {
			held = append(held, lock)
		} else if !errors.Is(err, fs.ErrNotExist) {
			release()
			return nil, err
		}
	}
	return release, nil
}

// workdirs returns the folders of this machine that it has worked in.
func (l *lineage) workdirs() (dirs []string) {
	for _, r := range l.epics {
		dirs = append(dirs, r.workdirs...)
	}
	return dirs
}

// mayHaveMade covers the time between making a folder and journaling it.
func (l *lineage) mayHaveMade(found survey) bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool { return r.live && !found.changed.Before(r.BeganAt) })
}

// lost reports whether there is no telling where it has worked. A record cannot hold a path that is not UTF-8.
func (l *lineage) lost() bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool {
		return r.unread != nil || strings.ContainsRune(r.Began.Workspace, unicode.ReplacementChar)
	})
}

// worksIn reports whether one of the lineage's own folders lies in dir.
func (l *lineage) worksIn(dir string) bool {
	return slices.ContainsFunc(l.workdirs(), func(workdir string) bool { return fence.Within(workdir, dir) })
}

func (l *lineage) worksElsewhere() bool {
	return slices.ContainsFunc(l.epics[len(l.epics)-1].Began.Envs, func(text string) bool {
		_, place, _ := strings.Cut(text, "=")
		return !strings.HasPrefix(place, "local/")
	})
}
