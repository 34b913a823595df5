package settings

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/spec"
)

// The Python humanize has spelt flows and environments in other ways. Those are
// read as today's, and the file is left as it is.

// flowName turns local/x into @local/x, unless the file says that its names are
// of today. An added flowverse's name cannot be told from an owner's, so it stays.
func (s *Settings) flowName(name string) string {
	verse, _, nested := strings.Cut(name, "/")
	if nested && s.value("naming").IsZero() && slices.Contains([]string{"local", "user", "official"}, verse) {
		return "@" + name
	}
	return name
}

// currentEnv respells local@/x, docker@local/x and ssh@me@host/x, none of which is valid now.
func currentEnv(place string) string {
	head, _, _ := strings.Cut(place, "/")
	backend, provider, _ := strings.Cut(head, "@")
	switch _, err := spec.ParseEnv("role", place); {
	case err == nil:
		return place
	case backend == SSH && provider != "":
		return SSH + "@[" + provider + "]" + place[len(head):]
	case provider == "" || provider == spec.Local:
		return backend + place[len(head):]
	}
	return place
}

// currentChoices returns a copy of one group of a flow's choices, with today's
// spellings and without the nulls that stand for no choice.
func (d *document) currentChoices(group entry) (*yaml.Node, error) {
	if group.value.Kind != yaml.MappingNode {
		return group.value, nil
	}
	pairs, err := d.entries(group.value)
	current := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range pairs {
		value := *pair.value
		if isNull(&value) {
			continue
		}
		switch group.key.Value {
		case "envs":
			value.Value = currentEnv(value.Value)
		case "budget":
			value.Value = budget.Decimal(value.Value) // a program wrote it
		}
		current.Content = append(current.Content, pair.key, &value)
	}
	return current, err
}
