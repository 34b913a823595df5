package flowtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/flow/permit"
)

// resumes unpacks a list that has, for each resume, a dict of the params that it changes.
type resumes []entries

func (r *resumes) Unpack(v starlark.Value) error {
	list, ok := v.(*starlark.List)
	if !ok {
		return fmt.Errorf("got %s, want a list with a dict of params for each resume, such as [{}]", v.Type())
	}
	for item := range list.Elements() {
		var params entries
		if err := params.Unpack(item); err != nil {
			return err
		}
		*r = append(*r, params)
	}
	return nil
}

// run holds the flow to its declaration, as a real run does.
func (sc *scene) run(ctx context.Context, f *interp.Flow, input interp.Input, queue effect.Queue) (json.RawMessage, error) {
	checked := permit.NewQueue(queue, &f.Flow, sc.allowed())
	input.Find = input.Find.Then(checked.Declare)
	return f.Run(ctx, input, checked)
}

func (sc *scene) allowed() (names []string) {
	for name := range cmp.Or(sc.allow, new(starlark.List)).Elements() {
		names = append(names, plain(name))
	}
	return names
}

// play runs the flow, and resumes it after each failure for as long as resumes=
// lasts. It goes through a real journal, so that a test sees what a user would.
func (sc *scene) play(ctx context.Context, f *interp.Flow, input interp.Input, world *stage) (json.RawMessage, error) {
	if len(sc.resumes) == 0 {
		return sc.run(ctx, f, input, world)
	}
	typed, _ := sc.params.texts(world.thread) // scene.input has checked them
	var history *journal.History
	for i := 0; ; i++ {
		memory, err := journal.NewMemory(history)
		if err != nil {
			return nil, world.refuse(err)
		}
		value, err := sc.run(ctx, f, input, memory.Queue(world, unobserved{}))
		if i == len(sc.resumes) || world.fault != nil {
			return value, err
		}
		fault, failed := errors.AsType[*interp.Error](err)
		if !failed {
			return nil, world.refuse(fmt.Errorf("the flow returned %s, so there is nothing for resume %d to go on with", shorten(string(value)), i+1))
		}
		world.failures = append(world.failures, errorText(fault))

		changes, err := sc.resumes[i].texts(world.thread)
		if err != nil {
			return nil, world.refuse(err)
		}
		before := maps.Clone(typed)
		maps.Copy(typed, changes)
		history, err = rehearse(ctx, f, &input, before, typed, memory)
		if err != nil {
			return nil, world.refuse(fmt.Errorf("resume %d is refused: %w", i+1, err))
		}
	}
}

// rehearse gives input the typed params, and returns what the next run replays.
func rehearse(ctx context.Context, f *interp.Flow, input *interp.Input, before, typed map[string]string, memory *journal.Memory) (*journal.History, error) {
	typed = f.Decimal(typed)
	params, err := f.Bind(typed)
	if err != nil {
		return nil, err
	}
	input.Params = params
	history, err := memory.History()
	if err != nil {
		return nil, err
	}
	play := func(queue effect.Queue, recall effect.Recall) error {
		input.Recall = recall
		_, err := f.Run(ctx, *input, queue)
		return err
	}
	_, err = history.Rehearse(journal.Resume{Play: play, ChangedParams: f.ChangedParams(before, typed), Mask: strings.Clone})
	input.Recall = history.Recall()
	return history, err
}

// refuse fails the test itself, which fails= cannot excuse.
func (s *stage) refuse(err error) error {
	s.fault = fmt.Errorf("run: %s", err.Error())
	return s.fault
}

// unobserved is the observer of a stage, which keeps its state from one run to the next.
type unobserved struct{}

func (unobserved) Recalled(effect.Step)       {}
func (unobserved) Settled(effect.Step)        {}
func (unobserved) Unrecorded(err error) error { return err }
