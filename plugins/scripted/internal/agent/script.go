package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// A script is the turns that an agent can take.
type script []entry

type entry struct {
	when   string
	steps  []step
	tokens int64
	cost   *float64
}

func readScript(path string) (script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the scripted agent takes the path of a script as its model: %w", err)
	}
	s, err := parseScript(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseScript(text []byte) (script, error) {
	var turns []yaml.Node
	err := yaml.Unmarshal(text, &turns)
	if _, misshapen := errors.AsType[*yaml.TypeError](err); misshapen || err == nil && len(turns) == 0 {
		return nil, errors.New("a script is a list of turns, such as `- say: hello`")
	} else if err != nil {
		return nil, err
	}
	var s script
	for _, node := range turns {
		if node.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: a turn is a mapping, such as `say: hello`", node.Line)
		}
		e := entry{tokens: defaultTokens}
		for pair := range slices.Chunk(node.Content, 2) {
			if err := e.set(pair[0].Value, pair[1]); err != nil {
				return nil, fmt.Errorf("line %d: %s: %w", pair[0].Line, pair[0].Value, err)
			}
		}
		s = append(s, e)
	}
	return s, nil
}

func (e *entry) set(key string, value *yaml.Node) error {
	switch key {
	case "when":
		return value.Decode(&e.when)
	case "tokens":
		return value.Decode(&e.tokens)
	case "cost":
		return value.Decode(&e.cost)
	case "say":
		return addStep(e, value, say)
	case "run":
		return addStep(e, value, run)
	case "tool":
		return addStep(e, value, useTool)
	case "delegate":
		return addStep(e, value, delegate)
	case "ask":
		return addStep(e, value, ask)
	case "fail":
		return addStep(e, value, fail)
	case "sleep":
		return addStep(e, value, sleep)
	case "write":
		var files map[string]string
		err := value.Decode(&files)
		for _, path := range slices.Sorted(maps.Keys(files)) {
			e.steps = append(e.steps, write(path, files[path]))
		}
		return err
	case "value":
		var answer any
		if err := value.Decode(&answer); err != nil {
			return err
		}
		text, err := json.Marshal(answer)
		e.steps = append(e.steps, say(string(text)))
		return err
	}
	return errors.New("no such key; use one of: when, say, run, write, value, tool, delegate, ask, fail, sleep, tokens, cost")
}

func addStep[T any](e *entry, value *yaml.Node, makeStep func(T) step) error {
	var argument T
	err := value.Decode(&argument)
	e.steps = append(e.steps, makeStep(argument))
	return err
}

// choose returns the entry that answers the last of a conversation's prompts:
// the first that matches and that no earlier prompt took, else the last that
// matches. Going by the prompts alone, it needs no state to resume or fork.
func (s script) choose(prompts []string) (entry, error) {
	taken := make([]bool, len(s))
	chosen := -1
	for _, prompt := range prompts {
		chosen = -1
		for i, e := range s {
			if strings.Contains(prompt, e.when) {
				chosen = i
				if !taken[i] {
					taken[i] = true
					break
				}
			}
		}
	}
	if chosen < 0 {
		return entry{}, errors.New("no turn of the script matches this prompt; add one without `when`")
	}
	return s[chosen], nil
}
