package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

// freeAnswer is the person's answer to a question with no options.
const freeAnswer = "teal"

// choose plays the person, who takes the last option.
func choose(question plugin.Question) string {
	if len(question.Options) == 0 {
		return freeAnswer
	}
	return question.Options[len(question.Options)-1]
}

func (s *stage) asks(ctx context.Context) error {
	prompt, want := "ASK<<Which colour?>>", freeAnswer
	if s.modelled {
		tool, ok := s.questionTool()
		if !ok {
			return skip("the CLI offers the model no tool that is named for asking")
		}
		var schema shape
		if err := json.Unmarshal(tool.Schema, &schema); err != nil {
			return fmt.Errorf("the schema of %s: %w", tool.Name, err)
		}
		arguments, err := json.Marshal(schema.example("", 1))
		if err != nil {
			return err
		}
		prompt = fmt.Sprintf("CALL<<%s %s>>", tool.Name, arguments)
		want = "label_2"
	}
	got := s.turn(ctx, prompt) // the model answers with the tool's result
	if got.Err != nil {
		return got.Err
	}
	if !strings.Contains(got.Answer.Text, want) {
		return fmt.Errorf("the person answered %q, and the agent heard %.300q", want, got.Answer.Text)
	}
	return nil
}

func (s *stage) questionTool() (testmodel.Tool, bool) {
	for _, request := range s.model.Requests() {
		for _, tool := range request.Tools {
			name := strings.ToLower(tool.Name)
			if strings.Contains(name, "question") || strings.Contains(name, "user_input") || strings.Contains(name, "ask_user") {
				return tool, true
			}
		}
	}
	return testmodel.Tool{}, false
}

// A shape is as much of a JSON schema as it takes to call a tool.
type shape struct {
	Type       any
	Required   []string
	Properties map[string]*shape
	Items      *shape
}

// example returns a value for the field name, in the nth item of a list. It
// has what is required, and two options.
func (s *shape) example(name string, nth int) any {
	switch {
	case s == nil:
		return nil
	case s.Properties != nil:
		fields := map[string]any{}
		for field, inner := range s.Properties {
			if field == "options" || slices.Contains(s.Required, field) {
				fields[field] = inner.example(field, nth)
			}
		}
		return fields
	case s.Items != nil && name == "options":
		return []any{s.Items.example("label", 1), s.Items.example("label", 2)}
	case s.Items != nil:
		return []any{s.Items.example(name, 1)}
	case s.Type == "boolean":
		return false
	}
	return fmt.Sprintf("%s_%d", name, nth)
}

// holdsToSchema answers through a tool if the CLI made one of the schema, and
// otherwise in a message.
func (s *stage) holdsToSchema(ctx context.Context) error {
	const (
		field  = "conforming_number"
		schema = `{"type":"object","properties":{"` + field + `":{"type":"integer"}},"required":["` + field + `"],"additionalProperties":false}`
		value  = `{"` + field + `":7}`
	)
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		i := slices.IndexFunc(r.Tools, func(t testmodel.Tool) bool { return bytes.Contains(t.Schema, []byte(field)) })
		called := slices.ContainsFunc(r.History, func(m testmodel.Message) bool {
			return m.Call != nil && bytes.Contains(m.Call.Arguments, []byte(field))
		})
		switch {
		case i >= 0 && !called:
			return testmodel.Reply{Call: &testmodel.Call{Name: r.Tools[i].Name, Arguments: json.RawMessage(value)}}
		case bytes.Contains(r.Body, []byte(field)):
			return testmodel.Reply{Text: value}
		}
		return testmodel.Reply{Text: "the model was given no schema"}
	})
	defer s.model.SetScript(testmodel.Obey)
	got := s.session.Turn(ctx, plugin.Turn{Prompt: "Give the number.", Schema: json.RawMessage(schema)})
	if got.Err != nil {
		return got.Err
	}
	answer := got.Answer.Value
	if len(answer) == 0 {
		answer = []byte(got.Answer.Text)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, answer) != nil || compact.String() != value {
		return errors.New("got " + describe(got) + "; want the value " + value)
	}
	return nil
}
