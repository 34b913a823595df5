package settings

import (
	"slices"
	"strconv"
	"time"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
)

// A Fallback says how often a place is tried again, and which take over from it.
type Fallback struct {
	Place   spec.Agent
	To      []spec.Agent
	Tries   int           // beyond the first
	Policy  string        // one of [Policies], or ""
	Timeout time.Duration // for a turn's retries on Place; 0 is none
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
		case isNull(value), key.Value == "policy" && value.Kind == yaml.ScalarNode && value.Value == "":
		case key.Value == "spec":
			f.Place, err = spec.ParseAgent("", value.Value)
		case key.Value == "to":
			f.To, err = d.places(value)
			return err
		case key.Value == "tries":
			if f.Tries, err = strconv.Atoi(value.Value); err != nil || f.Tries < 0 {
				return d.errorf(value, "tries is a whole number from 0")
			}
		case key.Value == "timeout":
			f.Timeout, err = budget.ParseDuration(value.Value)
		case key.Value == "policy":
			if f.Policy = value.Value; !slices.Contains(Policies(), f.Policy) {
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

func (d *document) places(node *yaml.Node) (places []spec.Agent, err error) {
	words, err := d.words(node)
	for _, word := range words {
		place, err := spec.ParseAgent("", word)
		if err != nil {
			return nil, d.errorf(node, "to: %w", err)
		}
		places = append(places, place)
	}
	return places, err
}
