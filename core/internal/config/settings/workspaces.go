package settings

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/spec"
)

const (
	workspacesKey = "workspaces"
	durationParam = spec.BudgetPrefix + "duration"
)

// choiceKeys are the keys of a remembered flow that hmz reads and writes.
var choiceKeys = []string{"agents", "envs", "params", "budget"}

// LastFlow returns the flow that was last set up in a workspace, or "".
func (s *Settings) LastFlow(workspace string) (string, error) {
	node, err := s.doc.member(workspacesKey, workspace, "flow")
	if err != nil || isNull(node) {
		return "", err
	}
	name, err := s.doc.word(node)
	return s.flowName(name), err
}

// Remembered returns what was last chosen for a flow in a workspace. Load does
// not check these entries, so a fault in them cannot stop a run.
func (s *Settings) Remembered(workspace, flow string) (chosen FlowDefaults, found bool, err error) {
	none := FlowDefaults{Params: map[string]string{}}
	node, err := s.doc.member(workspacesKey, workspace, "flows", flow)
	if former := strings.TrimPrefix(flow, "@"); err == nil && node.IsZero() && s.flowName(former) == flow {
		node, err = s.doc.member(workspacesKey, workspace, "flows", former)
	}
	if err != nil || node.IsZero() {
		return none, false, err
	}
	pairs, err := s.doc.entries(node)
	if err != nil {
		return none, false, err
	}
	ours := &yaml.Node{Kind: yaml.MappingNode}
	for _, pair := range pairs {
		if !slices.Contains(choiceKeys, pair.key.Value) {
			continue
		}
		choices, err := s.doc.currentChoices(pair)
		if err != nil {
			return none, false, err
		}
		ours.Content = append(ours.Content, pair.key, choices)
	}
	chosen, err = s.doc.flowDefaults(ours)
	// A duration is stored in ISO 8601. Show it as a person would type it, unless that loses precision.
	if d, fault := budget.ParseDuration(chosen.Params[durationParam]); fault == nil {
		plain := budget.Limits{Duration: &d}.String()
		if again, _ := budget.ParseDuration(plain); again == d && d > 0 {
			chosen.Params[durationParam] = plain
		}
	}
	return chosen, err == nil, err
}

// Remember keeps the choices for a flow, and makes it the workspace's last.
// A choice that holds a secret is not stored.
func Remember(workspace, flow string, chosen FlowDefaults) error {
	body := &yaml.Node{Kind: yaml.MappingNode}
	masker := secret.FromEnviron(os.Environ(), nil)
	keep := func(group, key, value string) {
		if !secret.ParamHolds(key, value) && masker.Text(value) == value {
			put(section(body, group, yaml.MappingNode), key, scalar(value))
		}
	}
	for _, agent := range chosen.Agents {
		role := agent.Role
		agent.Role = ""
		keep("agents", role, agent.String())
	}
	for _, env := range chosen.Envs {
		keep("envs", env.Role, strings.TrimPrefix(env.String(), env.Role+"="))
	}
	for _, key := range slices.Sorted(maps.Keys(chosen.Params)) {
		if limit, ok := strings.CutPrefix(key, spec.BudgetPrefix); ok {
			put(section(body, "budget", yaml.MappingNode), limit, limitNode(limit, chosen.Params[key]))
		} else {
			keep("params", key, chosen.Params[key])
		}
	}
	return update(func(root *yaml.Node) error {
		here, err := descend(root, workspacesKey, workspace)
		if err != nil {
			return err
		}
		put(here, "flow", scalar(flow))
		flows, err := descend(here, "flows")
		if err == nil {
			body.Content = append(body.Content, otherKeys(flows, flow)...)
			put(flows, flow, body)
		}
		return err
	})
}

// otherKeys returns the keys and values that other programs keep in a remembered flow.
func otherKeys(flows *yaml.Node, flow string) (pairs []*yaml.Node) {
	at := indexOf(flows, flow)
	if at < 0 || flows.Content[at+1].Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(flows.Content[at+1].Content, 2) {
		if !slices.Contains(choiceKeys, pair[0].Value) && pair[0].Tag != mergeTag {
			pairs = append(pairs, pair...)
		}
	}
	return pairs
}

// limitNode returns the node to store for a budget's limit. A duration is spelt in ISO 8601, as in epic.jsonl.
func limitNode(key, text string) *yaml.Node {
	var limits budget.Limits
	if limits.Set(key, text) == nil && limits.Duration != nil {
		var written struct{ Duration string }
		if data, err := json.Marshal(limits); err == nil && json.Unmarshal(data, &written) == nil {
			text = written.Duration
		}
	}
	return plainScalar(text)
}

// Forget drops all that is remembered of a workspace.
func Forget(workspace string) error {
	return update(func(root *yaml.Node) error {
		all, err := descend(root, workspacesKey)
		if err == nil {
			drop(all, workspace)
			dropEmpty(root, workspacesKey)
		}
		return err
	})
}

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
