package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/internal/harness"
	"hmz.local/sdk/plugin/testmodel"
)

// counts checks the tokens of a turn of two requests, so that an adapter which reports only the last request fails.
func (s *stage) counts(ctx context.Context) error {
	before := s.model.Tokens()
	got := s.turn(ctx, "RUN<<true>> SAY<<counted>>")
	return cmp.Or(wantAnswer(got, "counted"), s.wantUsage(got, 2, before))
}

// wantUsage checks that a turn reported so many of the model's answers. It may
// also count what else the CLI asked for meanwhile, such as a title.
func (s *stage) wantUsage(got harness.Result, answers int64, before testmodel.Tokens) error {
	if !s.manifest.Can(plugin.CanCount) {
		return nil
	}
	var input, output int64
	for _, used := range got.Usage {
		input += used.Input + used.CacheRead + used.CacheWrite
		output += used.Output
	}
	if output == 0 {
		return errors.New("the turn reported no output tokens")
	}
	now := s.model.Tokens()
	served := testmodel.Tokens{Input: now.Input - before.Input, Output: now.Output - before.Output}
	if s.modelled && !within(testmodel.Tokens{Input: input, Output: output}, answers, served) {
		return fmt.Errorf("the turn reported %d input and %d output tokens; the model served it %d and %d", input, output, served.Input, served.Output)
	}
	return nil
}

// within reports whether used is at least so many answers, and at most what was served.
func within(used testmodel.Tokens, answers int64, served testmodel.Tokens) bool {
	return used.Input >= answers*testmodel.InputTokens && used.Input <= served.Input &&
		used.Output >= answers*testmodel.OutputTokens && used.Output <= served.Output
}

// prices checks the cost of two equal turns. An adapter that reports a running total would make the second dearer.
func (s *stage) prices(ctx context.Context) error {
	var costs [2]float64
	for i := range costs {
		got, err := s.say(ctx, "priced")
		if err != nil {
			return err
		}
		for _, used := range got.Usage {
			if used.Cost != nil {
				costs[i] += *used.Cost
			}
		}
		if costs[i] <= 0 {
			return errors.New("the turn reported no cost; the manifest's TrialModel must be one that the CLI has a price for")
		}
	}
	if costs[1] > costs[0]*1.001 {
		return fmt.Errorf("two like turns cost $%g and $%g; want each turn's own cost", costs[0], costs[1])
	}
	return nil
}
