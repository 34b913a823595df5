package settings

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
)

// A Fallback says what follows a failed turn of one agent: how often the turn is
// tried again, and which agents take over.
type Fallback struct {
	Place   spec.Agent // the agent that it is for, under the key spec
	To      []spec.Agent
	Tries   int           // how many tries may follow the first
	Policy  string        // one of [Policies], or ""
	Timeout time.Duration // how long a turn may go on retrying this agent; 0 is no limit
}

// Policies returns the ways in which the wait between retries can grow.
func Policies() []string {
	return []string{"none", "constant", "linear", "exponential", "exponential-jitter", "fibonacci"}
}

func (d *document) fallbacks(node *yaml.Node) (all []Fallback, err error) {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return nil, d.errorf(node, "fallbacks is a list, each item like: - {spec: CLI@ACCOUNT, to: [CLI@OTHER]}")
	}
	for _, item := range node.Content {
		f, err := d.fallback(item)
		switch {
		case err != nil:
			return nil, err
		case f.Place.CLI == "":
			return nil, d.errorf(item, "a fallback needs spec:, the place that it is for")
		case slices.ContainsFunc(all, func(other Fallback) bool { return other.Place == f.Place }):
			return nil, d.errorf(item, "%s has a fallback already; keep one", f.Place)
		}
		all = append(all, f)
	}
	return all, nil
}

func (d *document) fallback(node *yaml.Node) (f Fallback, err error) {
	err = d.each(node, func(key, value *yaml.Node) (err error) {
		switch {
		case isNull(value), key.Value == "policy" && isBlank(value):
		case key.Value == "spec":
			f.Place, err = spec.ParseAgent("", value.Value)
		case key.Value == "to":
			f.To, err = d.agents(value)
			return err
		case key.Value == "tries":
			if setAmount(&f.Tries, value.Value) != nil {
				return d.errorf(value, "tries is a whole number from 0")
			}
		case key.Value == "timeout":
			f.Timeout, err = budget.ParseDuration(value.Value)
		case key.Value == "policy":
			f.Policy = value.Value
			if !slices.Contains(Policies(), f.Policy) {
				return d.errorf(value, "there is no policy %.80q; %s", f.Policy, suggest.Hint(f.Policy, Policies()))
			}
		default:
			return d.misspelt(key, "spec", "to", "tries", "policy", "timeout")
		}
		if err != nil {
			return d.errorf(value, "%s: %w", key.Value, err)
		}
		return nil
	})
	return f, err
}

func (d *document) agents(node *yaml.Node) (agents []spec.Agent, err error) {
	words, err := d.words(node)
	for _, word := range words {
		agent, err := spec.ParseAgent("", word)
		if err != nil {
			return nil, d.errorf(node, "to: %w", err)
		}
		agents = append(agents, agent)
	}
	return agents, err
}

// AddFallback saves a fallback for an agent that has none.
func AddFallback(f Fallback) error {
	item := &yaml.Node{Kind: yaml.MappingNode}
	put(item, "spec", scalar(f.Place.String()))
	for _, agent := range f.To {
		appendToList(item, "to", scalar(agent.String()))
	}
	if f.Tries > 0 {
		put(item, "tries", plainScalar(strconv.Itoa(f.Tries)))
	}
	if f.Policy != "" {
		put(item, "policy", scalar(f.Policy))
	}
	if f.Timeout > 0 {
		put(item, "timeout", scalar(strconv.FormatFloat(f.Timeout.Seconds(), 'f', -1, 64)+"s"))
	}
	return editFallbacks(f.Place, func(list *yaml.Node, at int) error {
		if at >= 0 {
			return fmt.Errorf("%s has a fallback already; remove that one first", f.Place)
		}
		list.Content = append(list.Content, item)
		return nil
	})
}

// RemoveFallback deletes the fallback of an agent.
func RemoveFallback(agent spec.Agent) error {
	return editFallbacks(agent, func(list *yaml.Node, at int) error {
		if at < 0 || at >= len(list.Content) {
			return fmt.Errorf("%s has no fallback of its own in %s", agent, fileName)
		}
		list.Content = slices.Delete(list.Content, at, at+1)
		return nil
	})
}

// editFallbacks lets change edit the list of fallbacks. at is the index of the agent's own, or -1.
func editFallbacks(agent spec.Agent, change func(list *yaml.Node, at int) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // update holds the lock, so this reads what root holds
		if err != nil {
			return err
		}
		at := slices.IndexFunc(s.Fallbacks, func(f Fallback) bool { return f.Place == agent })
		err = change(section(root, "fallbacks", yaml.SequenceNode), at)
		dropEmpty(root, "fallbacks")
		return err
	})
}
