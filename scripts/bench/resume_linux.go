package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// remembers is a function for flows, which fails unless the agent's own log has so many long prompts.
const remembers = `
def remembers(ctx, session, turns):
    session.turn("RUN<<cat ~/.hmz-scripted/sessions/* | grep -c 'S[A]Y' > turns.txt>>")
    if int(ctx.workspace.read("turns.txt").strip()) != turns:
        fail("the agent has forgotten some of its turns")
`

const longFlow = `"""Reads the clock often, takes long turns in one conversation, and halts. A resume takes one more turn."""
` + remembers + `
def main(ctx):
    session = ctx.agents.agent.session()
    prompt = "SAY<<%s>>" % ("x" * 500000)
    heard = 0
    for _ in range(ctx.params.reads):
        heard += 1 if now() else 0
    for _ in range(ctx.params.turns):
        heard += len(session.turn(prompt).text)
    halt("to be resumed")
    if heard != ctx.params.reads + ctx.params.turns * 500000:
        fail("the replay has lost some of what the flow heard")
    remembers(ctx, session, ctx.params.turns)

flow(main, agents = {"agent": agent()}, params = {"reads": param.int(0), "turns": param.int(0)})
`

const haltingFlow = `"""Adds 200 kB to one conversation and 20 kB to the journal, and halts, again and again."""
` + remembers + `
def main(ctx):
    session = ctx.agents.agent.session()
    for done in range(ctx.params.halts):
        session.turn("SAY<<%s>> %s" % ("x" * 20000, "y" * 180000))
        halt("%d done" % (done + 1))
    remembers(ctx, session, ctx.params.halts)

flow(main, agents = {"agent": agent()}, params = {"halts": param.int(0)})
`

func init() {
	measurements["resume-memory"] = resumeMemory
	measurements["resume-disk"] = resumeDisk
}

// resumeMemory shows whether a resume's memory grows with the journal, of few large steps or of many small ones.
func resumeMemory(l *lab) (figures []figure, err error) {
	if err := writeFile(l.path("work/.hmz/flows/long.star"), longFlow); err != nil {
		return nil, err
	}
	for _, row := range []struct {
		name, against string
		reads, turns  int
	}{
		{"peak of a resume, 100 turns of 500 kB", "10 turns", 0, 10},
		{"peak of a resume, 30,000 small steps", "3,000 steps", 3000, 0},
	} {
		short, err := l.resumePeak(row.reads, row.turns)
		if err != nil {
			return nil, err
		}
		long, err := l.resumePeak(10*row.reads, 10*row.turns)
		if err != nil {
			return nil, err
		}
		figures = append(figures, figure{name: row.name, unit: "MiB", value: long, baseline: short, against: row.against, target: 1.2})
	}
	return figures, nil
}

// resumePeak runs longFlow up to its halt, and returns the peak memory of the hmz that resumes it.
func (l *lab) resumePeak(reads, turns int) (mib float64, err error) {
	if err := untilHalt(l.scripted("-f", "long", "-p", fmt.Sprintf("reads=%d,turns=%d", reads, turns)), "to be resumed"); err != nil {
		return 0, err
	}
	resume := l.scripted("--resume")
	if err := resume.Start(); err != nil {
		return 0, err
	}
	done := make(chan error)
	go func() { done <- resume.Wait() }()
	for tick := time.Tick(2 * time.Millisecond); ; {
		select {
		case <-tick:
			mib = max(mib, highWater(strconv.Itoa(resume.Process.Pid)))
		case err := <-done:
			return mib, explain(resume, err)
		}
	}
}

// resumeDisk shows whether a chain of resumes takes more of the disk than the work that they add.
func resumeDisk(l *lab) ([]figure, error) {
	if err := writeFile(l.path("work/.hmz/flows/halting.star"), haltingFlow); err != nil {
		return nil, err
	}
	var megabytes []float64
	for _, resumes := range []int{5, 50} {
		if err := os.RemoveAll(l.path("home/.hmz")); err != nil {
			return nil, err
		}
		cmd := l.scripted("-f", "halting", "-p", fmt.Sprint("halts=", resumes))
		for done := range resumes {
			if err := untilHalt(cmd, fmt.Sprint(done+1, " done")); err != nil {
				return nil, err
			}
			cmd = l.scripted("--resume")
		}
		if err := run(cmd); err != nil {
			return nil, err
		}
		used, err := diskUsed(l.path("home/.hmz"))
		if err != nil {
			return nil, err
		}
		megabytes = append(megabytes, float64(used)/1e6)
	}
	return []figure{{name: "hmz's home after 50 resumes", unit: "MB", value: megabytes[1], baseline: megabytes[0], against: "5 resumes", target: 11}}, nil
}

func (l *lab) scripted(flags ...string) *exec.Cmd {
	return l.command(filepath.Join(l.bin, "hmz"), append([]string{"exec", "-a", "scripted"}, flags...)...)
}

// untilHalt runs a flow that must halt with a message.
func untilHalt(cmd *exec.Cmd, message string) error {
	_ = cmd.Run() // the status and the message tell
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(fmt.Sprint(cmd.Stderr), message) {
		return explain(cmd, fmt.Errorf("it did not halt with %q", message))
	}
	return nil
}

// diskUsed returns the bytes that a folder takes on the disk. A file with several names counts once.
func diskUsed(dir string) (used int64, err error) {
	counted := map[uint64]bool{}
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		if !counted[stat.Ino] {
			counted[stat.Ino] = true
			used += stat.Blocks * 512
		}
		return err
	})
	return used, err
}
