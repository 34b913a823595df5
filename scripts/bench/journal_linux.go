package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
)

const (
	fewTurns  = 1000
	manyTurns = 10 * fewTurns
	tripsEach = 5 // in the baseline of a turn
)

func init() { measurements["journal"] = journal }

// journal measures what each further turn costs, live and replayed. Differences
// between a long run and a short one leave the fixed costs out.
func journal(l *lab) ([]figure, error) {
	turns := func(n int, flags ...string) func() error {
		return func() error { return run(l.many("1", fmt.Sprint("turns=", n), flags...)) }
	}
	trips := func(n int) func() error {
		return func() error { return run(l.command(l.path("bin/pinger"), fmt.Sprint(n))) }
	}
	ms, err := medians(3,
		turns(fewTurns), turns(manyTurns), turns(manyTurns+1, "--resume"),
		trips(fewTurns), trips(manyTurns), func() error { return syncs(l, fewTurns) },
	)
	if err != nil {
		return nil, err
	}
	few, many, replay := ms[0], ms[1], ms[2]
	const toMicroseconds = 1000
	turn := (many - few) / (manyTurns - fewTurns) * toMicroseconds
	trip := (ms[4] - ms[3]) / (manyTurns - fewTurns) * toMicroseconds
	sync := ms[5] / fewTurns * toMicroseconds
	return []figure{
		{
			name: "a further turn", unit: "µs", value: turn, baseline: sync + tripsEach*trip, target: 4,
			against: fmt.Sprintf("fdatasync %.0f + %d × round trip %.0f", sync, tripsEach, trip),
		},
		{name: "replay of 10,000 turns", unit: "ms", value: replay, baseline: many, against: "running them", target: 0.2},
		{name: "10,000 turns", unit: "ms", value: many, baseline: few, against: "1,000 turns", target: 11},
	}, nil
}

// syncs appends and syncs lines of a journal's size, beside the epics.
func syncs(l *lab, n int) error {
	file, err := os.Create(l.path("home/synced"))
	if err != nil {
		return err
	}
	defer file.Close()
	for line := strings.Repeat("x", 400); n > 0 && err == nil; n-- {
		_, err = file.WriteString(line)
		err = cmp.Or(err, syscall.Fdatasync(int(file.Fd())))
	}
	return err
}
