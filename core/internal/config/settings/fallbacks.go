package settings

import (
	"cmp"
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
			return nil, d.errorf(item, "a fallback needs spec:, the agent that it is for, as cli[@account][/model]")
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

// Check refuses a fallback that hands a turn to the agent that has just failed, or twice to the same.
// Load lets these pass, since a run skips such a place.
func (f Fallback) Check() error {
	var seen []spec.Agent
	for _, next := range f.To {
		place := f.placeOf(next)
		if place == f.placeOf(f.Place) {
			return fmt.Errorf("%s cannot be its own fallback; choose another account, model or CLI, or give it retries", f.Place)
		}
		if slices.Contains(seen, place) {
			return fmt.Errorf("%s takes over twice; keep one", next)
		}
		seen = append(seen, place)
	}
	return nil
}

// placeOf returns where an agent of the fallback leads. As in a run, the effort does not
// count, and an agent of the same CLI keeps the model unless it names another.
func (f Fallback) placeOf(agent spec.Agent) spec.Agent {
	place := spec.Agent{CLI: agent.CLI, Account: cmp.Or(agent.Account, DefaultProvider), Model: agent.Model}
	if agent.CLI == f.Place.CLI {
		place.Model = cmp.Or(agent.Model, f.Place.Model)
	}
	return place
}

// CheckNoFallbackTo returns an error if a fallback hands turns to an account. clis are the names of its CLI.
func (s *Settings) CheckNoFallbackTo(clis []string, account string) error {
	for _, f := range s.Fallbacks {
		for _, next := range f.To {
			if next.Account == account && slices.Contains(clis, next.CLI) {
				return fmt.Errorf("%s falls back to %s; change or remove that fallback in the settings first", f.Place, next)
			}
		}
	}
	return nil
}

// write sets the keys of a fallback's mapping in which f differs from old, so that the others keep their spelling.
func (f Fallback) write(item *yaml.Node, old Fallback) {
	set := func(key string, changed, isSet bool, value *yaml.Node) {
		if changed && isSet {
			put(item, key, value)
		} else if changed {
			drop(item, key)
		}
	}
	to := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, agent := range f.To {
		to.Content = append(to.Content, scalar(agent.String()))
	}
	set("spec", f.Place != old.Place, true, scalar(f.Place.String()))
	set("to", !slices.Equal(f.To, old.To), len(f.To) > 0, to)
	set("tries", f.Tries != old.Tries, f.Tries > 0, plainScalar(strconv.Itoa(f.Tries)))
	set("policy", f.Policy != old.Policy, f.Policy != "", scalar(f.Policy))
	set("timeout", f.Timeout != old.Timeout, f.Timeout > 0, scalar(strconv.FormatFloat(f.Timeout.Seconds(), 'f', -1, 64)+"s"))
}

// AddFallback saves a fallback for an agent that has none.
func AddFallback(f Fallback) error {
	if err := f.Check(); err != nil {
		return err
	}
	item := &yaml.Node{Kind: yaml.MappingNode}
	f.write(item, Fallback{})
	return editFallbacks(f.Place, func(_ *Settings, list *yaml.Node, at int) error {
		if at >= 0 {
			return errHasFallback(f.Place)
		}
		list.Content = append(list.Content, item)
		return nil
	})
}

func errHasFallback(agent spec.Agent) error {
	return fmt.Errorf("%s has a fallback already; edit that one", agent)
}

// ReplaceFallback changes the fallback of an agent to f, in its place in the file.
func ReplaceFallback(agent spec.Agent, f Fallback) error {
	if err := f.Check(); err != nil {
		return err
	}
	return editFallbacks(agent, func(s *Settings, list *yaml.Node, at int) error {
		if at < 0 || at >= len(list.Content) {
			return fmt.Errorf("%s has no fallback of its own in %s", agent, fileName)
		}
		if f.Place != agent && slices.ContainsFunc(s.Fallbacks, func(other Fallback) bool { return other.Place == f.Place }) {
			return errHasFallback(f.Place)
		}
		item := list.Content[at]
		if resolve(item).Anchor != "" || indexOf(item, "<<") >= 0 {
			return fmt.Errorf("the fallback of %s shares its keys by a YAML anchor; edit it in %s", agent, s.doc.path)
		}
		f.write(item, s.Fallbacks[at])
		return nil
	})
}

// RemoveFallback deletes the fallback of an agent.
func RemoveFallback(agent spec.Agent) error {
	return editFallbacks(agent, func(_ *Settings, list *yaml.Node, at int) error {
		if at < 0 || at >= len(list.Content) {
			return fmt.Errorf("%s has no fallback of its own in %s", agent, fileName)
		}
		list.Content = slices.Delete(list.Content, at, at+1)
		return nil
	})
}

// editFallbacks lets change edit the list of fallbacks. at is the index of the agent's own, or -1.
func editFallbacks(agent spec.Agent, change func(s *Settings, list *yaml.Node, at int) error) error {
	return update(func(root *yaml.Node) error {
		s, err := Load() // update holds the lock, so this reads what root holds
		if err != nil {
			return err
		}
		at := slices.IndexFunc(s.Fallbacks, func(f Fallback) bool { return f.Place == agent })
		err = change(s, section(root, "fallbacks", yaml.SequenceNode), at)
		dropEmpty(root, "fallbacks")
		return err
	})
}
