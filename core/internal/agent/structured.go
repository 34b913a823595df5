package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"hmz.local/core/internal/agent/schema"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// maxRepairs is how often an agent is asked to mend an answer that does not fit.
const maxRepairs = 2

// structuredAnswer checks the answer itself, even where the CLI claims to.
func (s *Session) structuredAnswer(ctx context.Context, t *turn, request Request) (Reply, error) {
	wanted, err := schema.Compile(request.Schema)
	if err != nil {
		return Reply{}, failure.New(failure.Script, "bad schema: %v", err)
	}
	if _, ok := (plugin.Turn{Prompt: request.Prompt}).Goal(); ok { // the schema must not become part of the goal
		answer, err := s.exchange(ctx, t, plain(request.Prompt))
		if err != nil {
			return Reply{}, err
		}
		t.transcript = t.transcript.With(request.Prompt, answer.Text)
		request.Prompt = "Do no more work. Give the outcome of the goal as your answer."
	}
	next := func() plugin.Turn { return s.withSchema(request.Prompt, request.Schema) }
	for repairs := 0; ; repairs++ {
		answer, err := s.exchange(ctx, t, next)
		if err != nil {
			return Reply{}, err
		}
		reply, misfit := fit(answer, wanted)
		if misfit == nil {
			return reply, nil
		}
		if repairs == maxRepairs {
			return Reply{}, failure.New(failure.Schema, "the answer does not fit the schema, after %d repairs: %v", maxRepairs, misfit)
		}
		t.transcript = t.transcript.With(next().Prompt, answer.Text)
		if err := t.meter.Check(); err != nil {
			return Reply{}, err
		}
		s.notice(fmt.Sprintf("the answer does not fit the schema (%v); asking for a repair, %d of %d", misfit, repairs+1, maxRepairs))
		// In words too: a CLI may have dropped a schema that it could not read.
		repair := plugin.SchemaInWords(fmt.Sprintf("Your answer could not be used: %v\nDo no more work. Give the answer again.", misfit), request.Schema)
		next = func() plugin.Turn {
			return plugin.Turn{Prompt: repair, Schema: s.withSchema("", request.Schema).Schema}
		}
	}
}

// withSchema hands the schema to a CLI that can hold an answer to it, and
// otherwise asks in words. Models' APIs take only an object at the top.
func (s *Session) withSchema(prompt string, wanted json.RawMessage) plugin.Turn {
	var top struct{ Type any }
	if s.agent.Adapter.Manifest.Can(plugin.CanSchema) && json.Unmarshal(wanted, &top) == nil && top.Type == "object" {
		return plugin.Turn{Prompt: prompt, Schema: wanted}
	}
	return plugin.Turn{Prompt: plugin.SchemaInWords(prompt, wanted)}
}

func fit(answer plugin.Answer, wanted *schema.Schema) (Reply, error) {
	if len(answer.Value) == 0 {
		value, err := wanted.Extract(answer.Text)
		return Reply{Text: answer.Text, Value: value}, err
	}
	if answer.Text == "" {
		answer.Text = string(answer.Value)
	}
	return Reply{Text: answer.Text, Value: answer.Value}, wanted.Validate(answer.Value)
}
