package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Each execution of a turn logs its number and a random word, and answers with both.
const soakFlow = `"""Takes numbered turns in one conversation."""

def main(ctx):
    session = ctx.agents.agent.session()

    def turn(prompt):
        while ctx.params.stubborn:
            tried = attempt(session.turn, prompt)
            if tried.ok:
                return tried.value.text
            if tried.error.kind not in ("killed", "adapter"):
                fail(tried.error)
        return session.turn(prompt).text

    script = "RUN<<read word </proc/sys/kernel/random/uuid; echo %d $word | tee -a turns>>"
    answers = [turn(script % (100000 + n)) for n in range(ctx.params.turns)]
    return {"answers": answers, "history": turn("HISTORY<<>>")}

flow(main, agents = {"agent": agent()}, params = {"turns": param.int(1), "stubborn": param.bool(False)})
`

const (
	firstTurn = 100000 // so that every line of the log is as long as the next
	turnLine  = len("100000 00000000-0000-0000-0000-000000000000\n")
	// maxStalls is how often in a row a run may end without having taken a turn.
	maxStalls = 8
)

// A soakRun is one workspace and its chain of epics.
type soakRun struct {
	lab   *lab
	dir   string
	turns int
	// stubborn flows try a failed turn again, so one process takes all their turns. The others are resumed.
	stubborn bool

	resumes int
	last    ending
}

// An ending is the last line of epic.jsonl. A run that was killed has none.
type ending struct {
	How, Reason, Error string
	Value              struct {
		Answers []string
		History string
	}
}

func (s *soak) newRun(name string, turns int, stubborn bool) *soakRun {
	return &soakRun{lab: s.lab, dir: s.path(name), turns: turns, stubborn: stubborn}
}

func (r *soakRun) hmz(args ...string) *exec.Cmd {
	cmd := r.lab.command(filepath.Join(r.lab.bin, "hmz"), args...)
	cmd.Dir = r.dir
	return cmd
}

// files returns that file of each epic, oldest first.
func (r *soakRun) files(name string) []string {
	found, _ := filepath.Glob(r.lab.path("home/.hmz/epics/*-" + filepath.Base(r.dir) + "/*/" + name))
	return found
}

func (r *soakRun) executions() int {
	info, err := os.Stat(filepath.Join(r.dir, "turns"))
	if err != nil {
		return 0
	}
	return int(info.Size()) / turnLine
}

// finish starts the run, and resumes it until it is done.
func (r *soakRun) finish(ctx context.Context) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.dir, "soak.star"), []byte(soakFlow), 0o600); err != nil {
		return err
	}
	for stalls := 0; ctx.Err() == nil; stalls++ {
		before := r.executions()
		if err := r.once(); err != nil || r.last.How == "done" {
			return err
		}
		if r.last.How == "failed" && r.last.Error != "killed" && r.last.Error != "adapter" || stalls == maxStalls {
			return fmt.Errorf("%s ended as %q, which no kill explains: %s: %s", r.dir, r.last.How, r.last.Error, r.last.Reason)
		}
		if r.executions() > before {
			stalls = 0
		}
	}
	return nil
}

// once detaches the run, waits for its last process, and notes how it ended.
func (r *soakRun) once() error {
	start := r.hmz("exec", "--detach", "-f", "./soak.star", "-a", "scripted", "-p", fmt.Sprintf("turns=%d,stubborn=%t", r.turns, r.stubborn))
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
