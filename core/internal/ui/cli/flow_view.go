package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
)

// A flowView is a flow as `hmz flow show` gives it.
type flowView struct {
	*interp.Flow
	Forge   bool   `json:"forge,omitempty"`
	Command string `json:"command"`

	Language string `json:"language"`
	Resume   string `json:"resume"`
}

func newFlowView(ref string, f *interp.Flow) flowView {
	shown := *f
	shown.Roles = slices.Clone(f.Roles)
	for i, role := range shown.Roles {
		shown.Roles[i].Skills = each(role.Skills, skill.Shown)
	}
	return flowView{Flow: &shown, Forge: f.UsesForge(), Command: commandLine(ref, f), Language: flowverse.LanguageOf(f), Resume: flowverse.ResumeOf(f).Name}
}

func (v flowView) String() string {
	var facts, commands, roles, envs, trusted, params table
	var forge string
	facts.field("Flow", v.Ref)
	facts.field("File", v.Path)
	facts.field("Language", v.Language)
	facts.field("Resume", flowverse.ResumeOf(v.Flow).Words)
	facts.field("Workspace needs", v.WorkspaceNeeds.String())
	if v.Endless {
		facts.field("Endless", "it needs a budget, and to spend that is its normal end")
	}
	addGrant(&commands, "workspace", v.Workspace, "")
	for _, role := range v.Roles {
		addGrant(&roles, role.Name, role.Grant, roleTerms(role))
	}
	for _, role := range v.Envs {
		terms := role.Needs.String()
		if role.Optional {
			terms = strings.TrimSuffix("optional; "+terms, "; ")
		}
		addGrant(&envs, role.Name, role.Grant, terms)
	}
	for _, command := range v.Trusted {
		if command.Forge {
			forge = "The flow " + command.String() + ". No agent gets the token."
		} else {
			trusted.add(command.Name, command.String())
		}
	}
	for _, param := range v.Params {
		value := "required"
		if !param.Required {
			value = "default " + jsonText(param.Default)
		}
		params.add(param.Name, paramType(param), value, param.Help)
	}
	return facts.String() + section("About", cmp.Or(v.Doc, v.Description)) + section("Roles", roles.String()) +
		section("Its own commands", commands.String()) + section("Environments", envs.String()) +
		section("Commands outside the fence, with --allow", trusted.String()) + section("Forge, with --allow forge", forge) +
		section("Params", params.String()) +
		section(`To run it ("hmz plugin list" names the CLIs)`, v.Command)
}

// addGrant lists a grant as the flow declares it, and below that in plain words.
func addGrant(to *table, name string, g grant.Grant, terms string) {
	to.add(name, g.String(), terms)
	for _, sentence := range g.Explain() {
		to.add("", sentence)
	}
}

func roleTerms(role decl.Role) string {
	var terms []string
	if role.Optional {
		terms = append(terms, "optional")
	}
	if role.CLI != "" {
		terms = append(terms, "only "+role.CLI)
	}
	if len(role.Needs) > 0 {
		terms = append(terms, "needs "+strings.Join(role.Needs, ", "))
	}
	if len(role.Skills) > 0 {
		terms = append(terms, "skills "+strings.Join(role.Skills, ", "))
	}
	for _, sidecar := range role.Sidecars {
		terms = append(terms, sidecar.String())
	}
	return strings.Join(terms, "; ")
}

func paramType(param decl.Param) string {
	if len(param.Choices) > 0 {
		return strings.Join(param.Choices, "|")
	}
	text := param.Type
	if param.Min != nil {
		text += fmt.Sprint(" from ", *param.Min)
	}
	if param.Max != nil {
		text += fmt.Sprint(" up to ", *param.Max)
	}
	return text
}

// commandLine is the shortest line that runs f, with capitals for what only the
// user can choose.
func commandLine(ref string, f *interp.Flow) string {
	words := []string{"hmz", "exec", "-f", shellWord(ref)}
	open := false
	for _, role := range f.Roles {
		if role.CLI == "" {
			open = true
		} else {
			words = append(words, "-a", shellWord(role.Name+"="+role.CLI))
		}
	}
	if open {
		words = append(words, "-a", "CLI")
	}
	for _, role := range f.Envs {
		if !role.Optional {
			words = append(words, "-e", role.Name+"=local/PATH")
		}
	}
	for _, param := range f.Params {
		if param.Required {
			words = append(words, "-p", shellWord(param.Name+"="+strings.ToUpper(param.Name)))
		}
	}
	for _, command := range f.Trusted {
		words = append(words, "--allow", command.Name)
	}
	if f.Endless {
		words = append(words, "-b", "duration=1h")
	}
	if f.TakesTask {
		words = append(words, `"TASK"`)
	}
	return strings.Join(words, " ")
}
