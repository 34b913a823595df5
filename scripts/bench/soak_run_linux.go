package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// maxStalls is how often in a row a run may end without having made progress.
const maxStalls = 8

// A soakJob is the work of one run in a soak.
type soakJob interface {
	files() map[string]string // that it adds to the project
	args() []string           // for hmz exec
	steps() int               // its progress when it is done, if nothing was done twice
	progress(*soakRun) int
	sparesHost() bool // the run's own process is not to be killed
	killExplains(ending) bool
	check(*soakRun) error
}

// A soakRun is one repository and its chain of epics.
type soakRun struct {
	checkout
	job soakJob

	resumes int
	last    ending
}

// An ending is the last line of epic.jsonl. A run that was killed has none.
type ending struct {
	How, Reason, Error string
	Value              json.RawMessage
}

func (l *lab) newSoakRun(name string, job soakJob) (*soakRun, error) {
	files := smallProject()
	maps.Copy(files, job.files())
	c, err := l.newCheckout(name, files)
	return &soakRun{checkout: c, job: job}, err
}

func (r *soakRun) hmz(args ...string) *exec.Cmd {
	cmd := r.command(filepath.Join(r.bin, "hmz"), args...)
	cmd.Dir = r.dir
	return cmd
}

// files returns that file of each epic, oldest first.
func (r *soakRun) files(name string) []string {
	found, _ := filepath.Glob(r.path("home/.hmz/epics/*-" + filepath.Base(r.dir) + "/*/" + name))
	return found
}

func (r *soakRun) progress() int { return r.job.progress(r) }

// results returns the answers to numbered turns that the run's epics recorded, oldest first.
func (r *soakRun) results() (shown []string) {
	for _, name := range r.files("events.jsonl") {
		text, _ := os.ReadFile(name) // the checks notice answers that are missing
		for line := range bytes.Lines(text) {
			var e struct{ Kind, Text string }
			if json.Unmarshal(line, &e) == nil && e.Kind == "result" && numbered.MatchString(e.Text) { // a kill may tear a line
				shown = append(shown, e.Text)
			}
		}
	}
	return shown
}

var numbered = regexp.MustCompile(`^\d{6} `)

// finish starts the run, and resumes it until it is done.
func (r *soakRun) finish(ctx context.Context) error {
	for stalls := 0; ctx.Err() == nil; stalls++ {
		before := r.progress()
		if err := r.once(); err != nil || r.last.How == "done" {
			return err
		}
		if r.last.How == "failed" && !r.job.killExplains(r.last) || stalls == maxStalls {
			return fmt.Errorf("%s ended as %q, which no kill explains: %s: %s", r.dir, r.last.How, r.last.Error, r.last.Reason)
		}
		if r.progress() > before {
			stalls = 0
		}
	}
	return nil
}

// once detaches the run, waits for its last process, and notes how it ended.
func (r *soakRun) once() error {
	start := r.hmz(append([]string{"exec", "--detach"}, r.job.args()...)...)
	if r.hasJournal() {
		start = r.hmz("exec", "--detach", "--resume")
		r.resumes++
	}
	if err := run(start); err != nil && !strings.Contains(err.Error(), "ended before the run began") {
		return err
	}
	for _, name := range r.files(".held") {
		held, err := os.Open(name)
		if err != nil {
			return err
		}
		for syscall.Flock(int(held.Fd()), syscall.LOCK_SH) == syscall.EINTR {
			continue
		}
		held.Close()
	}
	r.last = ending{}
	records := r.files("epic.jsonl")
	if len(records) == 0 {
		return nil
	}
	text, err := os.ReadFile(records[len(records)-1])
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte(`{"event":"ended"`)) {
			_ = json.Unmarshal(line, &r.last) // one that a kill tore is no ending
		}
	}
	return err
}

func (r *soakRun) hasJournal() bool {
	for _, name := range r.files("resume.jsonl") {
		if info, err := os.Stat(name); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}
