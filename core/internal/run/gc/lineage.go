package gc

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/event"
)

// A lineage is a run with those that resume or continue it, oldest first. They stay or go together, since each reads the conversations
// of those before it.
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

// mayHaveMade reports whether a folder has changed since a live epic of the lineage began. The run may have made
// it, and not yet have written that in its journal.
func (l *lineage) mayHaveMade(found folderInfo) bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool { return r.live && !found.changed.Before(r.BeganAt) })
}

// lost reports whether it is unknown where the lineage has worked: an epic cannot be read, or its workspace's path
// is not UTF-8, which a record cannot hold.
func (l *lineage) lost() bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool {
		return r.unread != nil || strings.ContainsRune(r.Began.Workspace, unicode.ReplacementChar)
	})
}

// worksIn reports whether one of the lineage's own folders lies in dir.
func (l *lineage) worksIn(dir string) bool {
	return slices.ContainsFunc(l.workdirs(), func(workdir string) bool { return fence.Within(workdir, dir) })
}

// worksElsewhere reports whether the run has an environment on another machine.
func (l *lineage) worksElsewhere() bool {
	return slices.ContainsFunc(l.epics[len(l.epics)-1].Began.Envs, func(text string) bool {
		_, where, _ := strings.Cut(text, "=")
		return !strings.HasPrefix(where, "local/")
	})
}

// names returns the names of the lineage's epics. It leaves out an imported epic, which may have the name of one
// that ran here.
func (l *lineage) names() (names []string) {
	for _, r := range l.epics {
		if !r.Imported {
			names = append(names, r.Name)
		}
	}
	return names
}

// anything stands for every name in a journal that cannot be read, so that all it might need is kept.
const anything = "*"

// mentions reports whether a journal of the lineage has a name. The names are those of its first epic, of the
// folders that it made (as [tail] gives them), of its snapshots and of its pinned commits.
func (l *lineage) mentions(name string) bool {
	return slices.ContainsFunc(l.epics, func(r *record) bool {
		if r.mentions == nil {
			r.mentions = map[string]bool{}
			if r.journaled && !r.Imported {
				readMentions(filepath.Join(r.Dir, journal.FileName), r.mentions)
			}
			if r == l.epics[0] && !r.Imported { // the others have linked only these, and the lineage's own
				linked, err := journal.Linked(r.Dir)
				r.mentions[anything] = r.mentions[anything] || err != nil
				for _, path := range linked {
					readMentions(path, r.mentions)
				}
			}
		}
		return r.mentions[name] || r.mentions[anything]
	})
}

// tail returns the last three parts of a copy's path, which are the same however the home is spelt.
func tail(root string) string {
	parts := strings.Split(root, "/")
	return strings.Join(parts[max(0, len(parts)-3):], "/")
}

// readMentions adds the names in a journal to a set. Unlike [journal.Read] it passes over damaged lines, since the
// user may yet repair those and resume.
func readMentions(path string, into map[string]bool) {
	file, err := os.Open(path)
	if err != nil {
		into[anything] = true
		return
	}
	defer file.Close()
	sealer := secret.NewSealer(secret.Masker{})
	for lines := bufio.NewReader(file); err == nil; {
		var text []byte
		text, err = lines.ReadBytes('\n')
		var line struct {
			Op      string
			Request struct{ Lineage string }
			Result  json.RawMessage
			Value   map[string]any
			Sealed  string
		}
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
		_ = json.Unmarshal(text, &line) // a field of another type stays empty
		if line.Sealed != "" {          // a masked secret may be part of a name
			opened, err := journal.UnsealLine(text, sealer)
			into[anything] = into[anything] || err != nil
			_ = json.Unmarshal(opened, &line) // as above
		}
		into[line.Request.Lineage] = true
		for _, value := range line.Value {
			if commit, isText := value.(string); isText {
				into[commit] = true
			}
		}
		for _, name := range named(line.Op, line.Result) {
			into[string(name)] = true
		}
	}
}

// named returns the folder or the snapshots that the result of a step names.
func named(op string, result json.RawMessage) (names []effect.Bytes) {
	switch op {
	case effect.Clone, effect.Scratch, effect.Worktree, effect.Instance:
		var derived effect.DeriveResult
		_ = json.Unmarshal(result, &derived) // a step that failed has none
		return []effect.Bytes{effect.Bytes(tail(string(derived.Root)))}
	case new(effect.Snapshot).Op():
		names = make([]effect.Bytes, 1)
		_ = json.Unmarshal(result, &names[0])
	case new(effect.Snapshots).Op():
		_ = json.Unmarshal(result, &names)
	}
	return names
}
