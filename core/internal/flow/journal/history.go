package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A History is a journal that has been checked. Its records stay on the disk, and are read again when they are needed.
// If that fails, [History.Rehearse] and [Create] return the fault. It is not safe for concurrent use.
type History struct {
	// Request is what was given to [Create].
	Request json.RawMessage

	reader *reader
	head   part
	steps  list
	spares list
	keeps  list
	kept   map[string]json.RawMessage // the last of the keeps for each key
	added  []record                   // the keeps that the resume has made
	spent  []record                   // the steps of a flow that restarts, once a rehearsal has set them aside
}

func newHistory() *History {
	rd := new(reader)
	return &History{reader: rd, steps: list{reader: rd}, spares: list{reader: rd}, keeps: list{reader: rd}, kept: map[string]json.RawMessage{}}
}

// Exists reports whether the epic in dir has a journal.
func Exists(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, FileName))
	return err == nil && info.Size() > 0
}

// Read reads the journal of the epic in dir. It drops a torn last line, and
// refuses any other damage. Its secrets are masked until [History.Unseal].
func Read(dir string) (*History, error) {
	return read(&source{path: filepath.Join(dir, FileName), epic: filepath.Base(dir)})
}

func read(own *source) (*History, error) {
	h := newHistory()
	linked := linkedSources{dir: filepath.Dir(own.path), checked: map[string]*source{}}
	ends := map[string]int64{} // of the latest line of each kind
	err := own.check(func(l line) error {
		r, err := decode(l.text)
		if err != nil {
			return own.damage(l, errors.New("it is not JSON"))
		}
		r.at = part{source: own, kind: r.Kind, from: ends[r.Kind], to: l.end}
		ends[r.Kind] = l.end
		if r.Lines == nil {
			h.add(r)
			return nil
		}
		p, err := linked.part(*r.Lines)
		if err != nil {
			return own.damage(l, err)
		}
		for earlier := range h.reader.records(p) {
			h.add(earlier)
		}
		return h.reader.err
	})
	return h, err
}

func (h *History) add(r record) {
	switch r.Kind {
	case kindHead:
		h.head = r.at
		h.Request = r.Request
	case kindStep:
		h.steps.add(r)
	case kindSpare:
		h.spares.add(r)
	case kindKeep:
		h.keeps.add(r)
		h.kept[r.Key] = r.Value
	}
}

// An Entry is one finished step, for a person to read.
type Entry struct {
	Number int            `json:"number"`
	Op     string         `json:"op"`
	About  string         `json:"about"`
	Where  string         `json:"where"`
	Error  *failure.Error `json:"error"`
}

// Entries lists the steps, numbered from 1.
func (h *History) Entries() []Entry {
	entries := make([]Entry, 0, h.steps.len)
	for r := range h.steps.all() {
		entries = append(entries, Entry{len(entries) + 1, r.Op, r.About, r.Where, r.Error})
	}
	return entries
}

// Succeeded counts the steps that succeeded, and that a resume can use. It leaves out halts, which do no work.
func (h *History) Succeeded() int {
	return h.steps.succeeded + sparesAmong(h.steps, h.spares).succeeded
}

// A Copy is a worktree, a clone, a scratch folder or an instance that a step made.
type Copy struct{ Kind, Root string }

// Copies lists the copies that the run has made and not removed, oldest first.
func (h *History) Copies() (copies []Copy) {
	all := slices.Clone(h.spent)
	for r := range h.reader.records(slices.Concat(h.spares.parts, h.steps.parts)...) {
		if r.makesOrRemoves() {
			all = append(all, r)
		}
	}
	removed := removedBy(all)
	for _, r := range all {
		folder, ok := r.derived()
		made := Copy{r.Op, string(folder.Root)}
		if ok && made.Root != "" && !removed[r.ID] && !slices.Contains(copies, made) {
			copies = append(copies, made)
		}
	}
	return copies
}

// makesOrRemoves reports whether a step made an environment, or is one that removes one.
func (r record) makesOrRemoves() bool {
	_, derives := r.derived()
	return derives || r.is(new(effect.Remove))
}

// removedBy returns the environments that steps removed. Each is named by the ID of the step that made it.
func removedBy(steps []record) map[string]bool {
	removed := map[string]bool{}
	for _, r := range steps {
		if r.is(new(effect.Remove)) && r.Error == nil {
			removed[r.About] = true
		}
	}
	return removed
}

// LastCommand returns the number of the last step that ran a command, or 0.
func (h *History) LastCommand() (last int) {
	number := 0
	for r := range h.steps.all() {
		number++
		if r.is(new(effect.Exec)) && !r.Cut {
			last = number
		}
	}
	return last
}

// Redo forgets the step with that number and all after it, so that the resume does them again.
func (h *History) Redo(number int) error {
	if number < 1 || number > h.steps.len {
		return fmt.Errorf("the run finished %d steps, so there is no step %d to redo; `hmz epic show --effects` lists them", h.steps.len, number)
	}
	before := list{reader: h.reader}
	makers := map[string]int{} // the number of each step in before that made an environment
	first := number            // of those whose environment a later step has removed
	for r := range h.steps.all() {
		if before.len < number-1 {
			before.add(r)
			if _, derives := r.derived(); derives {
				makers[r.ID] = before.len
			}
		} else if made := makers[r.About]; made > 0 && r.is(new(effect.Remove)) && r.Error == nil {
			first = min(first, made)
		}
	}
	if first < number {
		return fmt.Errorf("step %d cannot be redone alone: the folder that step %d made has been removed since; use --redo=%[2]d", number, first)
	}
	h.spares = list{reader: h.reader}
	h.keepOnly(before)
	return h.reader.err
}

// keepOnly forgets all other steps. What a forgotten step had kept is forgotten too if that step had succeeded.
func (h *History) keepOnly(steps list) {
	if undone := h.undoneBy(steps); len(undone) > 0 {
		clear(h.kept)
		h.keeps = h.keeps.where(func(r record) bool {
			if !undone[r.ID] {
				h.kept[r.Key] = r.Value
			}
			return !undone[r.ID]
		})
	}
	h.steps = steps
}

// undoneBy returns the IDs of the steps that succeeded, and are neither spares nor among steps.
// Those must be some of the history's, in their order. Only a halt may have moved to the end.
func (h *History) undoneBy(steps list) map[string]bool {
	if steps.succeeded == h.steps.succeeded {
		return nil
	}
	undone := map[string]bool{}
	next, stop := iter.Pull(steps.all())
	defer stop()
	staying, _ := next()
	for r := range h.steps.all() {
		if r.at.source == staying.at.source && r.at.to == staying.at.to {
			staying, _ = next()
		} else if r.succeeded() {
			undone[r.ID] = true
		}
	}
	for r := range h.spares.all() {
		delete(undone, r.ID)
	}
	return undone
}

// Kept is like [Journal.Kept], for values that are needed before the resumed run has a journal.
func (h *History) Kept(key string, into any) bool { return json.Unmarshal(h.kept[key], into) == nil }

// Unseal restores the true text of a history from [Read], which a replay needs. It returns a masker for the secrets that it found,
// since they may have no other source by now.
func (h *History) Unseal() (secret.Masker, error) {
	h.reader.sealer = secret.NewSealer(secret.Masker{}.With())
	isSealed := func(p part) bool { return p.source.sealed }
	for _, parts := range [][]part{{h.head}, h.keeps.parts, h.spares.parts, h.steps.parts} {
		if !slices.ContainsFunc(parts, isSealed) {
			continue
		}
		for r := range h.reader.records(parts...) { // reading a record teaches the sealer its secrets
			switch r.Kind {
			case kindHead:
				h.Request = r.Request
			case kindKeep:
				h.kept[r.Key] = r.Value
			}
		}
	}
	return h.reader.sealer.Masker, h.reader.err
}

// LearnSecrets teaches masker the secrets that are sealed in a run's journal, and those in the .env files of
// its workspace. They are needed to show text of the run that is not in its record, and so was never masked.
func LearnSecrets(masker secret.Masker, summary epic.Summary) {
	if history, err := Read(summary.Dir); err == nil {
		sealed, _ := history.Unseal() // without the key, the other sources are all that is left
		masker.LearnFrom(sealed)
	}
	if !summary.Imported {
		masker.LearnProject(summary.Began.Workspace)
	}
}

// Follow makes the history fit a workspace that has moved. It rewrites the folders of derived environments, and the output of any
// command that printed just one path. A step then fits its record if only the workspace's path differs.
func (h *History) Follow(m *Move) {
	h.reader.move = m
	every := func(record) bool { return true }
	h.steps = h.steps.where(every) // gives each rewritten step a part of its own
	h.spares = h.spares.where(every)
}

func (m *Move) follow(r record) record {
	var result any
	if folder, ok := r.derived(); ok {
		folder.Workdir = effect.Bytes(m.Path(string(folder.Workdir)))
		folder.Root = effect.Bytes(m.Path(string(folder.Root)))
		result = folder
	} else if output, ok := r.printedPath(); ok {
		output.Stdout = effect.Bytes(m.Path(strings.TrimSuffix(string(output.Stdout), "\n")) + "\n")
		result = output
	} else {
		return r
	}
	moved, _ := json.Marshal(result) // results are plain data
	r.at.edit.moved = !bytes.Equal(moved, r.Result)
	r.Result = moved
	return r
}

// Recall tells the resumed flow which readings of params get an old value. Call it after [History.Rehearse].
func (h *History) Recall() effect.Recall { return h.oldValues().recall }

func (h *History) oldValues() oldValues {
	var stored []oldValue
	h.Kept(oldValuesKey, &stored)
	values := oldValues{}
	for _, old := range stored {
		for _, at := range old.At {
			values[useKey{old.Param, at}] = string(old.Value)
		}
	}
	return values
}

// keepOldValues stores the old values that a rehearsal has used, in place of those stored before.
func (h *History) keepOldValues(r *rehearsal) {
	stored := []oldValue{}
	seen := map[useKey]bool{}
	for _, u := range r.uses {
		if u.old == "" || seen[keyOf(u.ParamRead)] {
			continue
		}
		seen[keyOf(u.ParamRead)] = true
		i := slices.IndexFunc(stored, func(old oldValue) bool { return old.Param == u.Param && string(old.Value) == u.old })
		if i < 0 {
			i = len(stored)
			stored = append(stored, oldValue{Param: u.Param, Value: json.RawMessage(u.old)})
		}
		stored[i].At = append(stored[i].At, u.At)
	}
	if len(stored) > 0 || len(h.oldValues()) > 0 {
		encoded, _ := json.Marshal(stored) // each value is JSON already
		h.added = []record{{Kind: kindKeep, Key: oldValuesKey, Value: encoded}}
		h.kept[oldValuesKey] = encoded
	}
}

// Rehearse runs the flow against the history without performing any effect, and cuts the history down to the steps that the
// resumed run should replay. It returns a [*ChangedError] if the flow has changed, and a [*ParamError] if a param's new value
// could have no effect.
func (h *History) Rehearse(resume Resume) (Outlook, error) {
	outlook, err := h.rehearse(resume)
	if h.reader.err != nil {
		return Outlook{}, h.reader.err // the rehearsal has seen only some of the steps
	}
	return outlook, err
}

func (h *History) rehearse(resume Resume) (Outlook, error) {
	h.setAsideUnreplayed()
	stored := h.oldValues()
	r := resume.rehearse(h.steps, stored.recall, resume.AcceptChanges)
	if r.changed != nil && len(resume.ChangedParams) > 0 {
		r = resume.rehearse(h.steps, func(u effect.ParamRead) json.RawMessage {
			if value := stored.recall(u); value != nil {
				return value
			}
			return resume.ChangedParams[u.Param]
		}, false)
	}
	if r.changed != nil {
		return Outlook{}, r.changed
	}
	failed := r.fails()
	r = resume.takeOver(resume.retry(resume.retryKeyed(r)))
	obstacle := resume.obstacle(r)
	if failed && (obstacle != nil || r.fails()) {
		if earlier := resume.goBack(r); earlier != nil {
			r = earlier
			obstacle = nil
		}
	}
	if obstacle != nil {
		return Outlook{}, obstacle
	}
	h.spares = sparesAmong(r.fitted, h.spares, h.steps)
	h.keepOnly(r.fitted)
	h.keepOldValues(r)
	r.ChangedParams = resume.changedAfter(r)
	return r.Outlook, nil
}
