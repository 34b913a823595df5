package spec

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"hmz.local/core/internal/config/paths"
)

const agentForm = "write [role=]cli[@account][/model][:effort]"

// An Agent is the user's choice for a role, as it is spelt after -a. It names a CLI,
// and is not a running agent.
type Agent struct {
	Role    string // "" fills every role not otherwise named
	CLI     string
	Account string // "" is the CLI's own sign-in
	Model   string // "" is the CLI's default
	Effort  string // "" is the CLI's default
}

// String returns the item of -a that gives a.
func (a Agent) String() string {
	text := a.CLI
	if a.Role != "" {
		text = a.Role + "=" + text
	}
	if a.Account != "" {
		text += "@" + a.Account
	}
	if a.Model != "" {
		text += "/" + a.Model
	}
	if a.Effort != "" {
		return text + ":" + a.Effort
	}
	if model, _ := cutEffort(a.Model); model != a.Model {
		return text + ":auto" // otherwise the model's tag would be read as an effort
	}
	return text
}

// ParseAgents reads each argument as a list of agents, and returns them in the
// order given. The error is a [*SyntaxError].
func ParseAgents(args []string) ([]Agent, error) {
	var agents []Agent
	filled := map[string]bool{}
	for _, item := range items(args) {
		role, text, _ := cutKey(item)
		agent, err := ParseAgent(role, text)
		switch {
		case err != nil:
			return nil, &SyntaxError{"-a", item, err.Error()}
		case filled[role] && role == "":
			return nil, &SyntaxError{"-a", item, "only one agent can go without a role; put role= before the others"}
		case filled[role]:
			return nil, &SyntaxError{"-a", item, "role " + role + " is filled twice; keep one"}
		}
		filled[role] = true
		agents = append(agents, agent)
	}
	return agents, nil
}

// ParseAgent reads cli[@account][/model][:effort] as the agent of role, which
// may be empty.
func ParseAgent(role, text string) (Agent, error) {
	text, effort := cutEffort(strings.TrimSpace(text))
	head, model, _ := strings.Cut(text, "/")
	cli, account, hasAccount := strings.Cut(head, "@")
	switch {
	case role != "" && !IsKey(role):
		return Agent{}, fmt.Errorf("%q cannot name a role; use letters, digits, _ and -", role)
	case cli == "":
		return Agent{}, errors.New("no CLI is named; " + agentForm)
	case strings.Contains(head, ",") || hidesItem(model):
		return Agent{}, errors.New("a comma parts two agents only right before role=; give each its own -a")
	case !paths.IsName(cli):
		return Agent{}, fmt.Errorf("%.200q cannot name a CLI; %s", cli, agentForm)
	case hasAccount && !paths.IsName(account):
		return Agent{}, fmt.Errorf("%.200q cannot name an account; %s", account, agentForm)
	case strings.ContainsFunc(model, unicode.IsControl):
		return Agent{}, errors.New("the model's name has a control character; remove it")
	}
	return Agent{Role: role, CLI: cli, Account: account, Model: strings.TrimSpace(model), Effort: effort}, nil
}

// hidesItem reports whether a model's name holds ", role=…", which was meant as the next item of the list.
func hidesItem(model string) bool {
	_, after, _ := strings.Cut(model, ",")
	for part := range strings.SplitSeq(after, ",") {
		if _, _, ok := cutKey(strings.TrimSpace(part)); ok {
			return true
		}
	}
	return false
}

// cutEffort cuts off what follows the last colon if it looks like an effort.
// Any other tail, as in qwen3:8b, belongs to the model.
func cutEffort(text string) (rest, effort string) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 || !isEffort(text[colon+1:]) {
		return text, ""
	}
	effort = text[colon+1:]
	if strings.EqualFold(effort, "auto") {
		effort = ""
	}
	return text[:colon], effort
}

// isEffort reports whether text is empty, or words joined by -, _ or a space.
func isEffort(text string) bool {
	inWord := false
	for _, r := range text {
		if joins := inWord && strings.ContainsRune("-_ ", r); !joins && !isLetter(r) {
			return false
		}
		inWord = isLetter(r)
	}
	return inWord || text == ""
}
