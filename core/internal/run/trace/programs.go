package trace

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/profile"
)

// programs returns one process for each that --profile saw.
func (b *builder) programs() (all []*process, err error) {
	var records []profile.Record
	places, lag := map[[2]float64]int{}, math.Inf(1)
	skipped, err := epic.ReadLines(b.summary, epic.ProfileFile, func(r profile.Record) bool {
		if r.Event != profile.Ran && r.Event != profile.Left || r.Seen <= 0 {
			return false
		}
		key := [2]float64{float64(r.PID), r.Began}
		if i, known := places[key]; known {
			records[i] = r
		} else {
			places[key], records = len(records), append(records, r)
		}
		lag = min(lag, r.Seen-r.Began)
		return true
	})
	b.report.Skipped += skipped
	for _, r := range records {
		// The OS counts from a boot time in whole seconds, so every start is early by the same amount.
		r.Began = min(r.Began+max(0, lag), r.Seen)
		all = append(all, b.program(r))
	}
	return byStart(all), err
}

func (b *builder) program(r profile.Record) *process {
	whole := newSlice(catProcess, r.Name, unix(r.Began), args{PID: int(r.PID), PPID: int(r.PPID)}).finish(unix(r.Ended))
	if r.Event == profile.Ran {
		whole.finish(b.last).Args.Unfinished = true
	}
	for _, word := range r.Argv[:min(len(r.Argv), maxList)] {
		whole.Args.Argv = append(whole.Args.Argv, clip(word))
	}
	p := &process{name: fmt.Sprintf("%s · %d", whole.Name, r.PID), labels: "program", timelines: []*timeline{{title: "main", whole: whole}}}
	var cpu float64
	for _, thread := range r.Threads {
		tid, first, last, used := int(thread[0]), thread[1], thread[2], thread[3]
		cpu += used
		if tid != int(r.PID) && used > 0 { // idle threads would bury the rest
			title := "thread " + strconv.Itoa(tid)
			bar := newSlice(catProcess, title, unix(first), args{PID: int(r.PID), CPU: seconds(used)}).finish(unix(last))
			p.timelines = append(p.timelines, &timeline{title: title, depth: 1, whole: bar})
		}
	}
	whole.Args.CPU = seconds(cpu)
	return p
}

func seconds(value float64) json.Number {
	return json.Number(strconv.FormatFloat(max(0, min(value, math.MaxInt32)), 'f', 2, 64))
}
