package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A History is a journal as it was read.
type History struct {
	// Request is what was given to [Create].
	Request json.RawMessage

	path   string
	head   record
	steps  []record
	keeps  []record
	spares []record
	spent  []record // the steps of a flow that restarts, once a rehearsal has set them aside
	move   *Move    // nil unless the workspace has moved
}

// Exists reports whether the epic in dir has a journal.
func Exists(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, FileName))
	return err == nil && info.Size() > 0
}

// Read reads the journal of the epic in dir. It drops a torn last line, and
// refuses any other damage. Its secrets are masked until [History.Unseal].
func Read(dir string) (*History, error) {
	h := &History{path: filepath.Join(dir, FileName)}
	file, err := os.Open(h.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return h, h.read(bufio.NewReaderSize(file, 64<<10))
}

func (h *History) read(lines *bufio.Reader) error {
	var sum chain
	answers := answersByStep{}
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		torn := errors.Is(err, io.EOF)
		if err != nil && !torn {
			return err
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) == 0 && !torn {
			continue
		}
		r, damage := sum.readLine(line)
		switch {
		case r.Kind == kindHead && (r.Version < oldestVersion || r.Version > version):
			return fmt.Errorf("%s is a journal of version %d, and this hmz resumes only versions %d to %d; start the run anew", h.path, r.Version, oldestVersion, version)
		case h.Request == nil && (damage != nil || r.Kind != kindHead):
			return fmt.Errorf("%s:%d: the journal does not say how the run began; start the run anew", h.path, number)
		case damage != nil && (torn || r.Kind == "" && isBlank(lines)):
			return nil
		case damage != nil:
			return fmt.Errorf("%s:%d: the journal is damaged: %w; restore the file, or delete this line and all after it to go on from there", h.path, number, damage)
		case r.Kind == kindHead:
			h.head = r
			h.Request = r.Request
		case r.Kind == kindStep:
			h.steps = append(h.steps, answers.restore(r))
		case r.Kind == kindSpare:
			h.spares = append(h.spares, answers.restore(r))
		case r.Kind == kindKeep:
			h.keeps = append(h.keeps, r)
		}
	}
}

func isBlank(rest io.Reader) bool {
	text, err := io.ReadAll(rest)
	return err == nil && len(bytes.TrimSpace(text)) == 0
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
	entries := make([]Entry, len(h.steps))
	for i, r := range h.steps {
		entries[i] = Entry{i + 1, r.Op, r.About, r.Where, r.Error}
	}
	return entries
}

// Succeeded counts the steps that succeeded, and that a resume can use. It leaves out halts, which do no work.
func (h *History) Succeeded() (count int) {
	for _, r := range slices.Concat(h.steps, sparesAmong(h.spares, h.steps)) {
		if r.Error == nil && r.Mode != effect.Once && !r.is(new(effect.Halt)) {
			count++
		}
	}
	return count
}

// A Copy is a worktree, a clone, a scratch folder or an instance that a step made.
type Copy struct{ Kind, Root string }

// Copies lists the copies that the run has made and not removed, oldest first.
func (h *History) Copies() (copies []Copy) {
	all := slices.Concat(h.spent, h.spares, h.steps)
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
func (h *History) LastCommand() int {
	number := len(h.steps)
	for number > 0 && (!h.steps[number-1].is(new(effect.Exec)) || h.steps[number-1].Cut) {
		number--
	}
	return number
}

// Redo forgets the step with that number and all after it, so that the resume does them again.
func (h *History) Redo(number int) error {
	if number < 1 || number > len(h.steps) {
		return fmt.Errorf("the run finished %d effects, so there is no effect %d to redo; `hmz epic show --effects` lists them", len(h.steps), number)
	}
	removed := removedBy(h.steps[number-1:])
	if made := slices.IndexFunc(h.steps[:number-1], func(r record) bool { return removed[r.ID] }); made >= 0 {
		return fmt.Errorf("effect %d cannot be redone alone: the folder that effect %d made has been removed since; use --redo=%[2]d", number, made+1)
	}
	h.spares = nil
	h.keepOnly(h.steps[:number-1])
	return nil
}

// keepOnly forgets all other steps. What a forgotten step had kept is forgotten too if that step had succeeded.
func (h *History) keepOnly(steps []record) {
	undone := map[string]bool{}
	for _, r := range h.steps {
		undone[r.ID] = r.Error == nil && r.Mode != effect.Once
	}
	for _, r := range slices.Concat(steps, h.spares) {
		delete(undone, r.ID)
	}
	h.steps = steps
	h.keeps = slices.DeleteFunc(h.keeps, func(r record) bool { return undone[r.ID] })
}

// Kept is like [Journal.Kept], for values that are needed before the resumed run has a journal.
func (h *History) Kept(key string, into any) bool {
	for _, r := range slices.Backward(h.keeps) {
		if r.Key == key {
			return json.Unmarshal(r.Value, into) == nil
		}
	}
	return false
}

// Unseal restores the true text of a history from [Read], which a replay needs. It returns a masker for the secrets that it found,
// since they may have no other source by now.
func (h *History) Unseal() (secret.Masker, error) {
	sealer := secret.NewSealer(secret.Masker{}.With())
	head := []record{h.head}
	for _, records := range [][]record{head, h.keeps, h.spares, h.steps} {
		for i, r := range records {
			opened, err := r.unsealed(sealer)
			if err != nil {
				return sealer.Masker, fmt.Errorf("%s cannot be replayed: %w; put the key back from a backup or from the home that made the run, or start the run anew", h.path, err)
			}
			records[i] = opened
		}
	}
	h.Request = head[0].Request
	return sealer.Masker, nil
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
	h.move = m
	m.follow(h.steps)
	m.follow(h.spares)
}

func (m *Move) follow(steps []record) {
	for i, r := range steps {
		var result any
		if folder, ok := r.derived(); ok {
			folder.Workdir = effect.Bytes(m.Path(string(folder.Workdir)))
			folder.Root = effect.Bytes(m.Path(string(folder.Root)))
			result = folder
		} else if output, ok := r.printedPath(); ok {
			output.Stdout = effect.Bytes(m.Path(strings.TrimSuffix(string(output.Stdout), "\n")) + "\n")
			result = output
		} else {
			continue
		}
		steps[i].Result, _ = json.Marshal(result) // results are plain data
	}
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
	h.keeps = slices.DeleteFunc(h.keeps, func(r record) bool { return r.Key == oldValuesKey })
	var stored []oldValue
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
	if len(stored) > 0 {
		encoded, _ := json.Marshal(stored) // each value is JSON already
		h.keeps = append(h.keeps, record{Kind: kindKeep, Key: oldValuesKey, Value: encoded})
	}
}

// Rehearse runs the flow against the history without performing any effect, and cuts the history down to the steps that the
// resumed run should replay. It returns a [*ChangedError] if the flow has changed, and a [*ParamError] if a param's new value
// could have no effect.
func (h *History) Rehearse(resume Resume) (Outlook, error) {
	resume.move = h.move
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
	h.spares = sparesAmong(slices.Concat(h.spares, h.steps), r.fitted)
	h.keepOnly(r.fitted)
	h.keepOldValues(r)
	r.ChangedParams = resume.changedAfter(r)
	return r.Outlook, nil
}
