package epic

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// The states of a run that has recorded no end. One that has is in the state
// that its [event.How] names.
const (
	Running    = "running"
	Unfinished = "unfinished"
)

// Killed is what people are told of a run whose state is [Unfinished].
const Killed = "killed"

// Spoken returns a run's state in the word that people are shown. JSON has the state itself.
func Spoken(state string) string {
	if state == Unfinished {
		return Killed
	}
	return state
}

// A Summary is what epic.jsonl says of a run.
type Summary struct {
	Name     string          `json:"name"`
	Dir      string          `json:"dir"`
	Began    Began           `json:"began"`
	BeganAt  time.Time       `json:"began_at"`
	EndedAt  time.Time       `json:"ended_at,omitzero"`
	State    string          `json:"state"` // running, unfinished, done, failed or stopped
	Reason   string          `json:"reason"`
	Kind     failure.Kind    `json:"error,omitempty"`
	Value    json.RawMessage `json:"value"` // what the flow returned; nil if nothing
	Usage    *Totals         `json:"usage"` // nil until the run has ended
	Sessions []Opened        `json:"sessions"`
	Imported bool            `json:"imported"` // from an archive, to look at
	// BranchMoves are those of Began.Branch, in order. PullRequest is the address of the one that the run opened.
	BranchMoves []BranchMove `json:"branch_moves,omitempty"`
	PullRequest string       `json:"pull_request,omitempty"`
	// Undone says that `hmz epic undo` took the run back after this epic, and has not brought it back.
	Undone bool `json:"undone,omitempty"`
	// Python says that the Python humanize wrote it: it has no events, does not
	// say whether it was fenced, and cannot be resumed.
	Python bool `json:"-"`

	called bool // the run called a sub-flow
}

// Events yields the run's events as [event.Read] does. An epic that kept no
// events.jsonl has none.
func (s Summary) Events() iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		file, err := os.Open(EventsPath(s.Dir))
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(event.Event{}, err)
			}
			return
		}
		defer file.Close()
		for e, err := range event.Read(file) {
			if err != nil {
				err = fmt.Errorf("%s: %w", file.Name(), err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// EventsPath returns the file that has the events of the epic in dir.
func EventsPath(dir string) string { return filepath.Join(dir, eventsFile) }

// Open reads the epic in dir as it is now.
func Open(dir string) (Summary, error) {
	file, err := os.Open(filepath.Join(dir, recordFile))
	if err != nil {
		readings.Delete(filepath.Join(dir, recordFile))
		return Summary{}, err
	}
	defer file.Close()
	// Probe before reading, or a run that ends in between would look unfinished.
	unended := Unfinished
	if IsHeld(dir) {
		unended = Running
	}
	s, err := readRecord(file)
	if err != nil {
		return Summary{}, err
	}
	s.Name = filepath.Base(dir)
	s.Dir = dir
	s.State = cmp.Or(s.State, unended)
	if s.Began.Workspace == "" {
		return Summary{}, fmt.Errorf("%s is damaged: it does not say how the run began", file.Name())
	}
	if s.Python && s.called {
		s.takeCalledSessions()
	}
	s.clearImportedPaths()
	_, err = os.Lstat(filepath.Join(dir, undoneFile))
	s.Undone = err == nil
	if url, err := os.ReadFile(filepath.Join(dir, pullRequestFile)); err == nil {
		s.PullRequest = string(url)
	}
	return s, nil
}

// openHead reads only how the epic in dir began, so its cost does not grow with the run. The summary has no State.
func openHead(dir string) (Summary, error) {
	file, err := os.Open(filepath.Join(dir, recordFile))
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	s := Summary{Name: filepath.Base(dir), Dir: dir}
	line, _ := bufio.NewReader(file).ReadBytes('\n') // Open meets the same fault, and names it
	s.take(line)
	if s.Began.Workspace == "" {
		return Open(dir)
	}
	s.clearImportedPaths()
	return s, nil
}

// undoneFile is in the last epic of a run that has been undone.
const undoneFile = "undone"

// SetUndone records whether the run that ends with s has been taken back.
func (s Summary) SetUndone(undone bool) error {
	path := filepath.Join(s.Dir, undoneFile)
	if undone {
		return os.WriteFile(path, nil, 0o600)
	}
	return os.RemoveAll(path)
}

func eachLine(file io.Reader, take func([]byte)) error {
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		take(line)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// take adds one line to s. It skips a torn line and an unknown event.
func (s *Summary) take(line []byte) {
	var head header
	if json.Unmarshal(line, &head) != nil {
		return
	}
	at, _ := time.Parse(time.RFC3339, head.At)
	switch head.Event {
	case "began":
		// The budget is decoded separately, so that a faulty one does not lose the other keys.
		began := lenient[struct {
			Began
			Budget json.RawMessage `json:"budget"`
			Fenced *bool           `json:"fenced"`
		}](line)
		s.Began = began.Began
		s.BeganAt = at
		s.Python = began.Fenced == nil
		s.Began.Fenced = !s.Python && *began.Fenced
		_ = json.Unmarshal(began.Budget, &s.Began.Budget)
	case "opened":
		s.Sessions = append(s.Sessions, lenient[Opened](line))
	case "branch":
		s.BranchMoves = append(s.BranchMoves, lenient[BranchMove](line))
	case "pull_request":
		s.PullRequest = lenient[pullRequest](line).URL
	case "called":
		s.called = true
	case "usage":
		s.Usage = new(lenient[Totals](line))
	case "ended":
		end := lenient[ending](line)
		s.State = cmp.Or(string(end.How), Unfinished)
		s.Reason = end.Reason
		s.Kind = end.Kind
		s.EndedAt = at
		if string(end.Value) != "null" {
			s.Value = end.Value
		}
	}
}

// lenient decodes valid JSON, and leaves out a key whose type is not ours.
func lenient[T any](line []byte) (record T) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	_ = decoder.Decode(&record)
	return record
}

// takeCalledSessions adds the conversations of sub-flows, which the Python
// humanize named only in the calls' own records.
func (s *Summary) takeCalledSessions() {
	records, _ := fs.Glob(os.DirFS(s.Dir), "epic.*.jsonl") // the pattern is sound
	for _, name := range records {
		file, err := os.Open(filepath.Join(s.Dir, name))
		if err != nil {
			continue // the other records are still worth reading
		}
		var call Summary
		_ = eachLine(file, call.take) // keep whatever could be read
		file.Close()
		for _, opened := range call.Sessions {
			if !slices.Contains(s.Sessions, opened) {
				s.Sessions = append(s.Sessions, opened)
			}
		}
	}
}

// MovedTo reports whether the folder that s ran in is now workspace. That is so if the
// folder was renamed, or if its old path is a link to workspace.
func (s Summary) MovedTo(workspace string) bool {
	if s.Imported || s.ranIn(workspace) {
		return false
	}
	if s.Began.Folder != "" && s.Began.Folder == paths.Identity(workspace) {
		return true
	}
	target, err := filepath.EvalSymlinks(s.Began.Workspace)
	return err == nil && target == workspace
}

// WorkspaceIsGone reports whether nothing is left at the path that s ran in.
func (s Summary) WorkspaceIsGone() bool {
	_, err := os.Stat(s.Began.Workspace)
	return errors.Is(err, fs.ErrNotExist)
}

// HowToMove tells a user who is in workspace how to resume s there, after its own
// workspace has gone.
func (s Summary) HowToMove(workspace string) string {
	old := s.Began.Workspace
	link := shellescape.QuoteCommand([]string{"ln", "-sfn", workspace, old})
	if _, err := os.Stat(filepath.Dir(old)); err != nil {
		link = shellescape.QuoteCommand([]string{"mkdir", "-p", filepath.Dir(old)}) + " && " + link
	}
	return fmt.Sprintf("%s ran in %s, which is gone, and hmz cannot tell whether it was moved to %s. "+
		"If it was, say so with a link, which you may remove afterwards:\n  %s && hmz exec --resume=%s\n"+
		"If it was moved elsewhere, run `hmz exec --resume=%[5]s` there",
		s.Name, old, workspace, link, s.Name)
}

// LastActive returns when the run ended. For one that has not, or that was killed, it is when its last event was written.
func (s Summary) LastActive() time.Time {
	if !s.EndedAt.IsZero() {
		return s.EndedAt
	}
	if info, err := os.Stat(filepath.Join(s.Dir, eventsFile)); err == nil {
		return info.ModTime()
	}
	return s.BeganAt
}

// EarlierDir returns the folder of the epic that s picked up, or "".
func (s Summary) EarlierDir() string {
	if s.Began.PickedUp == "" {
		return ""
	}
	return s.PreviousDir()
}

// PreviousDir returns the folder of the epic that s picked up, or else of the one that it continues, or "".
func (s Summary) PreviousDir() string {
	name := cmp.Or(s.Began.PickedUp, s.Began.Continues)
	if name == "" {
		return ""
	}
	parent := filepath.Dir(s.Dir)
	if s.Began.MovedFrom != "" && !s.Imported {
		parent = filepath.Join(filepath.Dir(parent), paths.Key(s.Began.MovedFrom))
	}
	return filepath.Join(parent, filepath.Base(name))
}

// importedFile holds the workspace that an epic was imported into.
const importedFile = ".imported"

// Import makes an epic of workspace from the files that fill puts in a new
// folder. On an error, none is left.
func Import(name, workspace string, fill func(dir string) error) (Summary, error) {
	if there, err := Find("", name); err == nil && there.Name == name {
		return Summary{}, fmt.Errorf("epic %s is here already, in %s", name, there.Dir)
	}
	epics, err := root()
	if err != nil {
		return Summary{}, err
	}
	dir := filepath.Join(epics, paths.Key(workspace), name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return Summary{}, err
	}
	part, err := os.MkdirTemp(filepath.Dir(epics), ".import-")
	if err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(part)
	if err := fill(part); err != nil {
		return Summary{}, err
	}
	if err := os.WriteFile(filepath.Join(part, importedFile), []byte(workspace), 0o600); err != nil {
		return Summary{}, err
	}
	if err := os.Rename(part, dir); err != nil {
		return Summary{}, err
	}
	return Open(dir)
}

// clearImportedPaths clears the paths in an imported epic, so that an archive cannot make hmz read or dial anything on this machine.
func (s *Summary) clearImportedPaths() {
	into, err := os.ReadFile(filepath.Join(s.Dir, importedFile))
	if err != nil {
		return
	}
	s.Imported = true
	s.Began.Workspace = string([]rune(string(into)))
	s.Began.Socket = ""
	s.Began.Ticket = ""
	s.Began.Resumable = false
	if branch := s.Began.Branch; branch != nil {
		branch.Root, branch.Workdir = "", ""
	}
	for i := range s.Sessions {
		o := &s.Sessions[i]
		o.Where = path.Join("sessions", path.Clean("/"+o.CLI))
		o.Home = ""
	}
}
