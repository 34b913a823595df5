package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/sdk/plugin/failure"
)

// A harness plays one flow, through a real journal, on a made-up host.
type harness struct {
	t      *testing.T
	module *interp.Module
	dir    string
	masker secret.Masker
	fixed  bool // a turn that says FAIL succeeds, and so does the command "false"
	redo   int  // the step from which a resume goes live, or 0
	// params are as typed now, and before as they were for the run that is resumed.
	params, before map[string]string
}

func newHarness(t *testing.T, source string) *harness {
	t.Helper()
	module, err := interp.Source{Path: "demo.star", Text: []byte(source)}.Load("demo")
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return &harness{t: t, module: module, dir: t.TempDir()}
}

func (s *harness) run(queue effect.Queue, recall effect.Recall) (json.RawMessage, error) {
	f, _ := s.module.Flow("demo")
	params, err := f.Bind(s.params)
	if err != nil {
		s.t.Fatal(err)
	}
	checked := permit.NewQueue(queue, &f.Flow, nil)
	find := interp.Finder(func(_ *interp.Flow, ref string) (*interp.Flow, error) { return s.module.Flow(ref) })
	return f.Run(s.t.Context(), interp.Input{
		Params: params,
		Recall: recall,
		Agents: map[string]interp.AgentInfo{"a": {}},
		Find:   find.Then(checked.Declare),
	}, checked)
}

func (s *harness) fit(dir string, acceptChanges bool) (*History, Outlook, error) {
	history, err := Read(dir)
	if err != nil {
		return nil, Outlook{}, err
	}
	if _, err := history.Unseal(); err != nil {
		return nil, Outlook{}, err
	}
	if s.redo > 0 {
		if err := history.Redo(s.redo); err != nil {
			return nil, Outlook{}, err
		}
	}
	play := func(queue effect.Queue, recall effect.Recall) error {
		_, err := s.run(queue, recall)
		return err
	}
	f, _ := s.module.Flow("demo")
	outlook, err := history.Rehearse(Resume{Play: play, ChangedParams: f.ChangedParams(s.before, s.params), AcceptChanges: acceptChanges, Mask: strings.Clone})
	return history, outlook, err
}

type played struct {
	value   string
	err     error
	file    []byte
	started []effect.Step // for real
	heard   []hearing     // by the flow, replayed or not
}

type hearing struct{ id, outcome string }

func (s *harness) play(earlier *History, seed uint64) played {
	s.t.Helper()
	if earlier != nil {
		s.dir = s.t.TempDir() // the replay reads the earlier run's file
	}
	j, err := Create(s.dir, "request", earlier, secret.NewSealer(s.masker))
	if err != nil {
		s.t.Fatal(err)
	}
	defer j.Close()
	j.flush = func() error { return nil } // thousands of real syncs would prove nothing more
	host := &shuffler{Rand: rand.New(rand.NewPCG(seed, 2)), fixed: s.fixed, causes: map[string]error{}}
	ear := &listener{Queue: j.Queue(host, host), steps: map[string]effect.Step{}}
	var recall effect.Recall
	if earlier != nil {
		recall = earlier.Recall()
	}
	s.before = s.params
	value, err := s.run(ear, recall)
	file, _ := os.ReadFile(filepath.Join(s.dir, FileName))
	return played{string(value), err, file, host.started, ear.heard}
}

type listener struct {
	effect.Queue
	steps map[string]effect.Step
	heard []hearing
}

func (l *listener) Start(step effect.Step) {
	l.steps[step.ID] = step
	l.Queue.Start(step)
}

func (l *listener) Next() (string, error) {
	id, err := l.Queue.Next()
	outcome := fmt.Sprint(failure.KindOf(err), err)
	if err == nil {
		outcome = fmt.Sprint(l.steps[id].Effect)
	}
	l.heard = append(l.heard, hearing{id, outcome})
	return id, err
}

// A shuffler ends its steps in a seeded order. One that was interrupted may
// finish all the same.
type shuffler struct {
	*rand.Rand
	fixed            bool
	started, running []effect.Step
	causes           map[string]error
}

func (s *shuffler) Start(step effect.Step) {
	s.started, s.running = append(s.started, step), append(s.running, step)
}

func (s *shuffler) Next() (string, error) {
	i := s.IntN(len(s.running))
	step := s.running[i]
	s.running = slices.Delete(s.running, i, i+1)
	if cause := s.causes[step.ID]; cause != nil && s.IntN(3) > 0 {
		return step.ID, cause
	}
	switch e := step.Effect.(type) {
	case *effect.Exec:
		if e.Result.Stdout = effect.Bytes(e.Script + "\xff"); e.Script == "false" && !s.fixed {
			e.Result.Status = 1
		}
	case *effect.Halt:
		return step.ID, failure.New(failure.Failed, "%s", e.Message)
	case *effect.Turn:
		switch e.Result.Text = e.Prompt; {
		case s.fixed:
		case strings.HasSuffix(e.Prompt, "FAIL"):
			return step.ID, failure.New(failure.Refused, "no \xff")
		case e.Prompt == "SPENT":
			return step.ID, effect.Fatal(failure.New(failure.Budget, "spent"))
		}
	}
	return step.ID, nil
}

func (s *shuffler) Interrupt(id string, cause error) { s.causes[id] = cause }
func (*shuffler) Tell(effect.Step) error             { return nil }
func (*shuffler) Recalled(effect.Step)               {}
func (*shuffler) Settled(effect.Step)                {}
func (*shuffler) Unrecorded(err error) error         { return err }
