package main

import (
	"cmp"
	"strconv"

	"hmz.local/sdk/plugin/runner"
)

// A board puts a script's phases and agents on the run's board. Each agent is an item.
type board struct {
	call  *runner.Call
	phase string // the current one
}

// enter is phase(title).
func (b *board) enter(title string) {
	if title == b.phase {
		return
	}
	b.phase = title
	var given any // null only ends the current phase
	if shorten(title, 1) != "" {
		given = title
	}
	b.tell("phase", given)
}

// add shows a job as queued. It must have its number.
func (b *board) add(j *job) {
	b.tell("add_work", j.number, cmp.Or(j.label, "agent "+strconv.FormatInt(j.number, 10)), j.phase)
}

func (b *board) begin(j *job) { b.tell("begin_work", j.number) }

// end takes how a job has ended: well if fault is nil.
func (b *board) end(j *job, fault *runner.Error) {
	if fault == nil {
		b.tell("end_work", j.number)
	} else {
		b.tell("end_work", j.number, "failed", fault.Message)
	}
}

func (b *board) tell(name string, args ...any) {
	b.call.Request(runner.Method{Name: name, Args: args}, nil)
}
