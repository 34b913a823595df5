package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/jsonrpc"
)

// A person answers the two requests of Cursor's own at which its agent waits.
type person struct{ host plugin.Host }

type question struct {
	ID, Prompt    string
	Options       []option
	AllowMultiple bool
}

type option struct{ ID, Label string }

type outcome struct {
	Outcome string   `json:"outcome"`
	Reason  string   `json:"reason,omitempty"`
	Answers []choice `json:"answers,omitempty"`
}

type choice struct {
	Question string   `json:"questionId"`
	Selected []string `json:"selectedOptionIds"`
}

func (p person) answer(ctx context.Context, method string, params json.RawMessage) (any, error) {
	var request struct{ Questions []question }
	plugin.DecodeJSON(params, &request)
	switch {
	case method != "cursor/ask_question" && method != "cursor/create_plan":
		return nil, jsonrpc.Unknown(method)
	case ctx.Err() != nil:
		return map[string]outcome{"outcome": {Outcome: "cancelled"}}, nil
	case method == "cursor/create_plan":
		return map[string]outcome{"outcome": {Outcome: "accepted"}}, nil
	}
	return map[string]outcome{"outcome": p.ask(ctx, request.Questions)}, nil
}

// ask puts the questions to a person. Cursor's reply has no field for a free answer, so such an answer goes as the reason for a
// skip.
func (p person) ask(ctx context.Context, questions []question) outcome {
	var choices []choice
	var heard []string
	for _, q := range questions {
		asked := plugin.Question{Text: q.Prompt}
		for _, o := range q.Options {
			asked.Options = append(asked.Options, o.Label)
		}
		words, err := p.host.Ask(ctx, asked)
		if err != nil {
			return outcome{Outcome: "cancelled"}
		}
		if words == "" {
			continue
		}
		heard = append(heard, q.Prompt+" "+words)
		if ids := q.selected(words); ids != nil {
			choices = append(choices, choice{q.ID, ids})
		}
	}
	switch {
	case len(heard) == 0:
		return outcome{Outcome: "skipped", Reason: "Nobody is there to answer. Decide for yourself."}
	case len(choices) < len(heard):
		return outcome{Outcome: "skipped", Reason: "The person answered in words:\n" + strings.Join(heard, "\n")}
	}
	return outcome{Outcome: "answered", Answers: choices}
}

// selected returns the ids of the options that words name, or nil if they say anything else.
func (q question) selected(words string) (ids []string) {
	find := func(label string) int {
		return slices.IndexFunc(q.Options, func(o option) bool { return strings.EqualFold(o.Label, strings.TrimSpace(label)) })
	}
	labels := []string{words}
	if q.AllowMultiple && find(words) < 0 {
		labels = strings.Split(words, ",")
	}
	for _, label := range labels {
		i := find(label)
		if i < 0 {
			return nil
		}
		ids = append(ids, q.Options[i].ID)
	}
	return ids
}
