package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	soakRuns     = 16
	turnsPerKill = 50
	soakTick     = 50 * time.Millisecond
	// soakPatience is how long no turn at all may be taken.
	soakPatience = time.Minute
)

var (
	soakTurns = flag.Int("soak-turns", 10_000, "how many turns the soak takes in all")
	soakSeed  = flag.Uint64("soak-seed", 1, "seeds the moments and the victims of the soak's kills")
)

// victims has each kind of process as often as it is to be picked.
var victims = []role{cliRole, cliRole, cliRole, adapterRole, adapterRole, adapterRole, hostRole, daemonRole}

func init() { measurements["soak"] = soaking }

// A soak is many detached runs at once, whose processes are killed at random.
type soak struct {
	*lab   // with a home and a temporary folder of its own
	runs   []*soakRun
	killed map[role]int
	gauges gauges
}

func soaking(shared *lab) (figures []figure, err error) {
	s := &soak{lab: &lab{root: shared.path("soak"), bin: shared.bin}, killed: map[role]int{}, gauges: gauges{}}
	for _, dir := range []string{"home", "tmp"} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return nil, err
		}
	}
	disown, err := adoptOrphans()
	if err != nil {
		return nil, err
	}
	defer disown()

	// One quiet run shows what the daemon holds when it has nothing to do.
	if err := s.newRun("first", 1, false).finish(context.Background()); err != nil {
		return nil, err
	}
	fresh, err := awaitQuiet()
	if err != nil {
		return nil, err
	}
	for n := range soakRuns {
		s.runs = append(s.runs, s.newRun(fmt.Sprint("run", n), *soakTurns/soakRuns, n%2 == 0))
	}
	began := time.Now()
	if err := s.endure(); err != nil {
		return nil, err
	}
	took := time.Since(began)
	worn, leftProcesses := awaitQuiet()
	early, late, growth := s.gauges.worst()
	faults := []error{leftProcesses, s.checkFolders(), growth}
	if worn > fresh {
		faults = append(faults, fmt.Errorf("the idle daemon has %g descriptors, and had %g after one run", worn, fresh))
	}
	resumes := 0
	for _, r := range s.runs {
		faults = append(faults, r.check())
		resumes += r.resumes
	}
	turns := *soakTurns / soakRuns * soakRuns
	fmt.Fprintf(os.Stderr, "soak: %d turns in %.0f s, seed %d; killed %v; %d resumes; %d turns that were cut off ran again\n",
		turns, took.Seconds(), *soakSeed, s.killed, resumes, s.executions()-turns)
	return []figure{
		{name: "soak, a run's descriptors", unit: "open", value: late, baseline: early, against: "its first turns", target: 1.1},
		{name: "soak, the daemon's descriptors", unit: "open", value: worn, baseline: fresh, against: "after one run", target: 1},
	}, errors.Join(faults...)
}

// endure takes every run to its end. A kill falls due at a count of turns, so a
// slow machine sees as many as a fast one.
func (s *soak) endure() error {
	ctx, fail := context.WithCancelCause(context.Background())
	finished := errors.New("finished")
	var running sync.WaitGroup
	for _, r := range s.runs {
		running.Go(func() {
			if err := r.finish(ctx); err != nil {
				fail(err)
			}
		})
	}
	go func() { running.Wait(); fail(finished) }()

	random := rand.New(rand.NewPCG(*soakSeed, 0))
	due := make([]int, *soakTurns/turnsPerKill)
	for i := range due {
		due[i] = random.IntN(*soakTurns)
	}
	slices.Sort(due)
	for last, moved := 0, time.Now(); ctx.Err() == nil; time.Sleep(soakTick) {
		done, family := s.executions(), descendants()
		s.gauges.read(family, s.runs)
		for ; len(due) > 0 && due[0] <= done; due = due[1:] {
			s.kill(random, family, done)
		}
		if done > last {
			last, moved = done, time.Now()
		} else if time.Since(moved) > soakPatience {
			fail(fmt.Errorf("no turn was taken for %s, after %d; these wait: %v", soakPatience, done, family))
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, finished) {
		return err
	}
	return nil
}

func (s *soak) kill(random *rand.Rand, family []process, done int) {
	wanted, pick := victims[random.IntN(len(victims))], random.Float64()
	if wanted == daemonRole && done > *soakTurns/2 {
		wanted = cliRole // the last daemon must live long enough for a leak to show
	}
	candidates := slices.DeleteFunc(slices.Clone(family), func(p process) bool {
		return p.role != wanted || wanted == hostRole && slices.ContainsFunc(s.runs, func(r *soakRun) bool { return r.stubborn && r.dir == p.dir() })
	})
	if len(candidates) > 0 && candidates[int(pick*float64(len(candidates)))].kill() {
		s.killed[wanted]++
	}
}

func (s *soak) executions() (count int) {
	for _, r := range s.runs {
		count += r.executions()
	}
	return count
}
