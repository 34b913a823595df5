package settings

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
)

const defaultsLimit = 1 << 20

// Defaults is a project's .hmz/defaults.yaml. The zero value has none.
type Defaults struct {
	// Path is where the file is, or would be.
	Path string
	// Branch has every run work on a branch of its own, as --branch does.
	Branch bool
	flows  map[string]FlowDefaults
	doc    *document
}

// FlowDefaults is what a flow runs with when the command line does not say.
type FlowDefaults struct {
	Agents []spec.Agent
	Envs   []spec.Env
	Params map[string]string // as [spec.ParseParams] returns them, the budget's keys included
}

// Names returns the flow keys in the file, sorted.
func (d Defaults) Names() []string { return slices.Sorted(maps.Keys(d.flows)) }

// For returns the defaults under the first of a flow's names that has any.
// The caller may change the result, whose Params is never nil.
func (d Defaults) For(names ...string) FlowDefaults {
	for _, name := range names {
		if flow, ok := d.flows[name]; ok {
			return FlowDefaults{Agents: slices.Clone(flow.Agents), Envs: slices.Clone(flow.Envs), Params: maps.Clone(flow.Params)}
		}
	}
	return FlowDefaults{Params: map[string]string{}}
}

// LoadDefaults reads the workspace's defaults, which may be missing. It
// reports all of their faults at once.
func LoadDefaults(workspace string) (Defaults, error) {
	doc, err := readDocument(filepath.Join(paths.Project(workspace), "defaults.yaml"), defaultsLimit)
	if err != nil {
		return Defaults{}, err
	}
	return doc.defaults()
}

func (d *document) defaults() (Defaults, error) {
	var flows map[string]FlowDefaults
	var branch bool
	err := d.each(d.root, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "flows":
			flows, err = decodeMap(d, value, func(_, body *yaml.Node) (FlowDefaults, error) { return d.flowDefaults(body) })
		case "branch":
			if value.Decode(&branch) != nil {
				err = d.errorf(key, "branch must be true or false; to name a run's branch, use --branch=NAME")
			}
		default:
			err = d.strayKey(key, value)
		}
		return err
	})
	if err != nil {
		return Defaults{}, d.blameStray(err)
	}
	return Defaults{Path: d.path, Branch: branch, flows: flows, doc: d}, nil
}

// strayKey returns the error for an unknown top-level key, which is often a flow's name that belongs under `flows`.
func (d *document) strayKey(key, value *yaml.Node) error {
	pairs, _ := d.entries(value) // a value that is not a mapping has no keys
	if len(pairs) > 0 && slices.Contains(choiceKeys, pairs[0].key.Value) && suggest.Nearest(key.Value, []string{"flows"}) == "" {
		return d.errorf(key, "unknown key %.80q; a flow's defaults go under \"flows:\"", key.Value)
	}
	return d.unknownKey(key, "flows", "branch")
}

func (d *document) flowDefaults(node *yaml.Node) (FlowDefaults, error) {
	flow := FlowDefaults{Params: map[string]string{}}
	err := d.each(node, func(key, value *yaml.Node) error {
		switch key.Value {
		case "agents":
			if isWord(value) {
				return d.addAgent(&flow, "", value)
			}
			return d.each(value, func(role, choice *yaml.Node) error { return d.addAgent(&flow, role.Value, choice) })
		case "envs":
			return d.each(value, func(role, choice *yaml.Node) error { return d.addEnv(&flow, role.Value, choice) })
		case "params":
			return d.each(value, func(name, value *yaml.Node) error { return d.addParam(&flow, name, value) })
		case "budget":
			return d.each(value, func(name, value *yaml.Node) error { return d.addLimit(&flow, name, value) })
		case "branch":
			return d.errorf(key, `branch holds for every flow; put it at the top, beside "flows:"`)
		}
		return d.unknownKey(key, "agents", "envs", "params", "budget")
	})
	return flow, err
}

func (d *document) addAgent(flow *FlowDefaults, role string, choice *yaml.Node) error {
	if !isWord(choice) {
		return d.errorf(choice, "write the agent of %.80q as cli[@account][/model][:effort] and nothing else; %s", role, noGrants)
	}
	agent, err := spec.ParseAgent(role, choice.Value)
	if err != nil {
		return d.errorf(choice, "%w", err)
	}
	flow.Agents = append(flow.Agents, agent)
	return nil
}

func (d *document) addEnv(flow *FlowDefaults, role string, choice *yaml.Node) error {
	if !isWord(choice) {
		return d.errorf(choice, "write the environment of %.80q as backend[@provider][/workdir] and nothing else; %s", role, noGrants)
	}
	env, err := spec.ParseEnv(role, choice.Value)
	if err != nil {
		return d.errorf(choice, "%w", err)
	}
	flow.Envs = append(flow.Envs, env)
	return nil
}

func (d *document) addParam(flow *FlowDefaults, name, value *yaml.Node) (err error) {
	switch {
	case strings.HasPrefix(name.Value, spec.BudgetPrefix):
		return d.errorf(name, "%.80s is not a param; put it under budget:", name.Value)
	case !spec.IsKey(name.Value):
		return d.errorf(name, "%.80q cannot name a param; use letters, digits, _ and -", name.Value)
	case isNull(value):
		return d.errorf(name, `%.80s has no value; give it one ("" is empty text) or remove the line`, name.Value)
	}
	flow.Params[name.Value], err = d.text(value)
	return err
}

func (d *document) addLimit(flow *FlowDefaults, name, value *yaml.Node) error {
	if isNull(value) && slices.Contains(budget.Keys(), name.Value) {
		return nil // null means no limit, as it does in epic.jsonl
	}
	text, err := d.text(value)
	if err != nil {
		return err
	}
	if err := new(budget.Limits).Set(name.Value, text); err != nil {
		return d.errorf(name, "%w", err)
	}
	flow.Params[spec.BudgetPrefix+name.Value] = text
	return nil
}

// noGrants ends the error for an attempt to grant rights in the defaults. They may
// not hold any, because anyone who can commit to the project can edit them.
const noGrants = "defaults can never hold a grant or allow a trusted command: a grant is declared in the flow"

func (d *document) unknownKey(key *yaml.Node, known ...string) error {
	switch strings.ToLower(key.Value) {
	case "allow", "trusted", "grant", "grants", "fence", "no_fence", "no-fence", "workspace",
		"local", "user", "system", "online", "hosts", "read", "write":
		return d.errorf(key, "remove %q; %s", key.Value, noGrants)
	}
	return d.misspelt(key, known...)
}
