package settings

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/spec"
)

// The Python humanize shares this file, and its older versions spelt flows and
// environments differently. hmz converts those as it reads, and leaves the file as it is.

// flowName turns local/x into @local/x, unless the key `naming` marks the file as
// converted. It leaves other prefixes alone: they may be a flowverse or an owner.
func (s *Settings) flowName(name string) string {
	verse, _, nested := strings.Cut(name, "/")
	if nested && s.value("naming").IsZero() && slices.Contains([]string{"local", "user", "official"}, verse) {
		return "@" + name
	}
	return name
}

// currentEnv respells local@/x, docker@local/x and ssh@me@host/x, none of which is valid now.
func currentEnv(text string) string {
	head, _, _ := strings.Cut(text, "/")
	backend, provider, _ := strings.Cut(head, "@")
	switch _, err := spec.ParseEnv("role", text); {
	case err == nil:
		return text
	case backend == "ssh" && provider != "":
		return "ssh@[" + provider + "]" + text[len(head):]
	case provider == "" || provider == spec.Local:
		return backend + text[len(head):]
	}
	return text
}

// currentChoices returns a copy of one group of a flow's choices, with current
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
			value.Value = budget.Decimal(value.Value) // a program wrote it, so a dot is a decimal point
		}
		current.Content = append(current.Content, pair.key, &value)
	}
	return current, err
}
