package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dop251/goja"

	"hmz.local/sdk/plugin/runner"
)

const maxPrompt = 16 << 20

// answerNote ends a prompt that has no schema. A change to it makes every unfinished run count as a changed flow.
const answerNote = "(A script reads your last message as data. Give only what was asked for.)"

// A job is one call of agent().
type job struct {
	prompt, instructions string
	schema               json.RawMessage
	role, model, effort  string
	readOnly, isolated   bool

	number              int64 // of its item on the board
	label, phase, where string
	resolve, reject     func(any)
}

// read takes the arguments of agent(). It ignores options that it does not know.
func (j *job) read(e *engine, types *agentTypes, prompt, given goja.Value) error {
	options := e.NewObject()
	if !isAbsent(given) {
		options = given.ToObject(e.Runtime)
	}
	j.label = option(options, "label")
	j.phase = cmp.Or(option(options, "phase"), j.phase)
	if !goja.IsString(prompt) {
		return errors.New("the prompt must be a string, as in agent('Fix the test', {label: 'fix'})")
	}
	j.prompt = prompt.String()
	if strings.TrimSpace(j.prompt) == "" {
		return errors.New("the prompt is empty")
	}
	if schema := options.Get("schema"); !isAbsent(schema) {
		j.schema = e.toJSON(schema)
		if err := checkSchema(j.schema); err != nil {
			return err
		}
	}
	if len(j.prompt)+len(j.schema) > maxPrompt {
		return fmt.Errorf("the prompt is larger than %d MiB; have an agent write the text to a file, and name that", maxPrompt>>20)
	}
	kind, err := types.find(option(options, "agentType"))
	if err != nil {
		return err
	}
	j.instructions = kind.instructions
	j.readOnly = kind.readOnly
	j.model = cmp.Or(option(options, "model"), kind.model)
	j.effort = cmp.Or(option(options, "effort"), kind.effort)
	isolation := cmp.Or(option(options, "isolation"), kind.isolation)
	j.isolated = isolation == "worktree"
	if isolation != "" && !j.isolated {
		return fmt.Errorf("there is no isolation %q; use 'worktree'", isolation)
	}
	return nil
}

// checkSchema refuses what Claude Code refuses. hmz checks the rest.
func checkSchema(schema json.RawMessage) error {
	var root struct {
		Type       any
		Required   []string
		Properties map[string]json.RawMessage
	}
	if err := json.Unmarshal(schema, &root); err != nil || root.Type != "object" {
		return errors.New("the schema must be a JSON Schema with type: 'object' at its root; put a list or a string in a property")
	}
	for _, name := range root.Required {
		if root.Properties[name] == nil {
			return fmt.Errorf("the schema requires %q, which is not among its properties", name)
		}
	}
	return nil
}

// text is what the agent is sent.
func (j *job) text() string {
	text := j.prompt
	if j.instructions != "" {
		text = j.instructions + "\n\n---\n\n" + text
	}
	if j.schema == nil {
		text += "\n\n" + answerNote
	}
	return text
}

// key tells a resume which job a worktree belongs to. It has all that would make the turn another one.
func (j *job) key() string {
	return fmt.Sprintf("%x", sha256.Sum256(runner.Encode([]any{j.text(), j.schema, j.role, j.model, j.effort, j.readOnly, j.label})))
}
