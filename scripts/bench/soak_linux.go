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
	landingRuns  = 8
	itemsPerKill = 4
	soakTick     = 50 * time.Millisecond
	// soakPatience is how long no run at all may make progress.
	soakPatience = time.Minute
)

var (
	soakTurns = flag.Int("soak-turns", 10_000, "how many turns the soak takes in all")
	soakItems = flag.Int("soak-items", 240, "how many items the soak lands in all")
	soakSeed  = flag.Uint64("soak-seed", 1, "seeds the moments and the victims of the soak's kills")
)

// victims has each kind of process as often as it is to be picked.
var victims = []role{cliRole, cliRole, cliRole, adapterRole, adapterRole, adapterRole, hostRole, daemonRole}

func init() { measurements["soak"] = soaking }

// A soak is many detached runs at once, each in a repository, whose processes are killed at random.
type soak struct {
	*lab
	runs   []*soakRun
	killed map[role]int
	gauges gauges
}

// soaking has two parts: long conversations, and then items that are done in copies and landed.
func soaking(l *lab) (figures []figure, err error) {
	disown, err := adoptOrphans()
	if err != nil {
		return nil, err
	}
	defer disown()

	// One quiet run shows what the daemon holds when it has nothing to do.
	_, fresh, err := soakPart(l, "quiet", []soakJob{talk{turns: 1}}, 0)
	if err != nil {
		return nil, err
	}
	var talks, landings []soakJob
	for n := range soakRuns {
		talks = append(talks, talk{turns: *soakTurns / soakRuns, stubborn: n%2 == 0})
	}
	for range landingRuns / 2 {
		landings = append(landings, landing{"plan", *soakItems / landingRuns}, landing{"fan_out", *soakItems / landingRuns})
	}
	talked, worn, err := soakPart(l, "talk", talks, *soakTurns/turnsPerKill)
	if err != nil {
		return nil, err
	}
	early, late, growth := talked.worst()
	_, _, err = soakPart(l, "landing", landings, *soakItems/itemsPerKill)
	return []figure{
		{name: "soak, a run's descriptors", unit: "open", value: late, baseline: early, against: "its first turns", target: 1.1},
		{name: "soak, the daemon's descriptors", unit: "open", value: worn, baseline: fresh, against: "after one run", target: 1},
	}, errors.Join(growth, err)
}

// soakPart takes the jobs to their ends through so many kills, and checks what they leave. It returns the
// descriptors of the runs, and those of the daemon once it is idle.
func soakPart(l *lab, name string, jobs []soakJob, kills int) (gauges, float64, error) {
	s := &soak{lab: l, killed: map[role]int{}, gauges: gauges{}}
	steps := 0
	for n, job := range jobs {
		r, err := l.newSoakRun(fmt.Sprint(name, n), job)
		if err != nil {
			return nil, 0, err
		}
		s.runs = append(s.runs, r)
		steps += job.steps()
	}
	began := time.Now()
	if err := s.endure(steps, kills); err != nil {
		return nil, 0, err
	}
	took := time.Since(began)
	idle, leftProcesses := awaitQuiet()
	faults := []error{leftProcesses, s.checkFolders()}
	resumes := 0
	for _, r := range s.runs {
		if err := r.job.check(r); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", r.dir, err))
		}
		resumes += r.resumes
	}
	fmt.Fprintf(os.Stderr, "soak, %s: %d steps in %.0f s, seed %d; killed %v; %d resumes; %d steps that were cut off ran again\n",
		name, steps, took.Seconds(), *soakSeed, s.killed, resumes, s.progress()-steps)
	return s.gauges, idle, errors.Join(faults...)
}

// endure takes every run to its end. A kill falls due at a count of steps, so a
// slow machine sees as many as a fast one.
func (s *soak) endure(steps, kills int) error {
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
	due := make([]int, kills)
	for i := range due {
		due[i] = random.IntN(steps)
	}
	slices.Sort(due)
	for last, moved := 0, time.Now(); ctx.Err() == nil; time.Sleep(soakTick) {
		done, family := s.progress(), descendants()
		s.gauges.read(family, s.runs)
		for ; len(due) > 0 && due[0] <= done; due = due[1:] {
			s.kill(random, family, done > steps/2)
		}
		if done > last {
			last, moved = done, time.Now()
		} else if time.Since(moved) > soakPatience {
			fail(fmt.Errorf("no run made progress for %s, after %d; these wait: %v", soakPatience, done, family))
		}
	}
	if err := context.Cause(ctx); !errors.Is(err, finished) {
		return err
	}
	return nil
}

func (s *soak) kill(random *rand.Rand, family []process, isLate bool) {
	wanted, pick := victims[random.IntN(len(victims))], random.Float64()
	if wanted == daemonRole && isLate {
		wanted = cliRole // the last daemon must live long enough for a leak to show
	}
	candidates := slices.DeleteFunc(slices.Clone(family), func(p process) bool {
		return p.role != wanted || wanted == hostRole && slices.ContainsFunc(s.runs, func(r *soakRun) bool { return r.job.sparesHost() && r.dir == p.dir() })
	})
	if len(candidates) > 0 && candidates[int(pick*float64(len(candidates)))].kill() {
		s.killed[wanted]++
	}
}

func (s *soak) progress() (count int) {
	for _, r := range s.runs {
		count += r.progress()
	}
	return count
}
