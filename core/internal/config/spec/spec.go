// Package spec reads the lists that -a, -e and -p take. It checks their form, not
// whether the roles, CLIs and params that they name exist.
package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
)

// BudgetPrefix begins the params that set the run's budget.
const BudgetPrefix = "budget."

// A SyntaxError reports an item that does not follow the grammar.
type SyntaxError struct {
	Flag    string // such as "-a"
	Item    string // as typed
	Problem string // what is wrong, and what to write instead
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s %.200q: %s", e.Flag, e.Item, e.Problem)
}

// ParseParams reads each argument as a list of key=value. Budget keys keep
// their [BudgetPrefix]. The error is a [*SyntaxError].
func ParseParams(args []string) (map[string]string, error) {
	params := map[string]string{}
	for _, item := range items(args) {
		key, value, ok := cutKey(item)
		if !ok {
			return nil, &SyntaxError{"-p", item, "write key=value or budget.key=value, where a key is letters, digits, _ and -"}
		}
		if _, repeated := params[key]; repeated {
			return nil, &SyntaxError{"-p", item, key + " is set twice; keep one"}
		}
		params[key] = value
	}
	return params, nil
}

// items splits each list at the commas that come before a key=.
func items(lists []string) []string {
	var all []string
	for _, list := range lists {
		start := 0
		for i := range len(list) {
			if list[i] != ',' {
				continue
			}
			if _, _, ok := cutKey(list[i+1:]); ok {
				all = append(all, list[start:i])
				start = i + 1
			}
		}
		all = append(all, list[start:])
	}
	return all
}

// cutKey cuts a leading key= or budget.key= from text.
func cutKey(text string) (key, rest string, ok bool) {
	bare := strings.TrimPrefix(text, BudgetPrefix)
	n := keyLength(bare)
	if n == 0 || !strings.HasPrefix(bare[n:], "=") {
		return "", text, false
	}
	n += len(text) - len(bare)
	return text[:n], text[n+1:], true
}

// IsKey reports whether name can name a role or a param: [A-Za-z_][\w-]*.
func IsKey(name string) bool {
	return name != "" && keyLength(name) == len(name)
}

func keyLength(text string) int {
	for i, r := range text {
		if fits := isLetter(r) || r == '_' || i > 0 && (isDigit(r) || r == '-'); !fits {
			return i
		}
	}
	return len(text)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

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

// String returns the agent as it is typed after -a.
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

// Local is the backend that is this machine.
const Local = "local"

const envForm = "write role=backend[@provider][/workdir], as in repo=local/srv/repo"

// The backends that -e accepts, and those of them that take an address in brackets and
// have no default runtime. The built-in ones are listed here, so that a package can read
// a recorded choice without importing machine/backend.
var (
	backends  = []string{Local, "ssh", "docker", "swarm", "apple-container", "slurm"}
	addressed = []string{"ssh"}
)

// AllowBackend lets -e name another backend. Call it only from init.
func AllowBackend(name string, takesAddress bool) {
	if slices.Contains(backends, name) {
		return
	}
	backends = append(backends, name)
	if takesAddress {
		addressed = append(addressed, name)
	}
}

// An Env says which directory, on which machine, fills a role.
type Env struct {
	Role     string
	Backend  string
	Provider string // a saved runtime, or [user@host:port] with its brackets; "" is this machine
	Workdir  string // with its leading slash; "" is the runtime's own
}

// String returns the environment as it is typed after -e.
func (e Env) String() string {
	text := e.Role + "=" + e.Backend
	if e.Provider != "" {
		text += "@" + e.Provider
	}
	return text + e.Workdir
}

// ParseEnvs reads each argument as a list of environments. The error is a [*SyntaxError].
func ParseEnvs(args []string) ([]Env, error) {
	var envs []Env
	for _, item := range items(args) {
		role, text, ok := cutKey(item)
		if !ok {
			return nil, &SyntaxError{"-e", item, "no role is named; " + envForm}
		}
		env, err := ParseEnv(role, text)
		switch {
		case err != nil:
			return nil, &SyntaxError{"-e", item, err.Error()}
		case slices.ContainsFunc(envs, func(other Env) bool { return other.Role == role }):
			return nil, &SyntaxError{"-e", item, "role " + role + " is filled twice; keep one"}
		}
		envs = append(envs, env)
	}
	return envs, nil
}

// ParseEnv reads backend[@provider][/workdir] as the environment of role.
func ParseEnv(role, text string) (Env, error) {
	text = strings.TrimSpace(text)
	head, _, _ := strings.Cut(text, "/")
	backend, provider, hasProvider := strings.Cut(head, "@")
	env := Env{Role: role, Backend: backend, Provider: provider, Workdir: text[len(head):]}
	takesAddress := slices.Contains(addressed, backend)
	var problem string
	switch {
	case !IsKey(role):
		problem = fmt.Sprintf("%.200q cannot name a role; use letters, digits, _ and -", role)
	case strings.ContainsFunc(text, unicode.IsControl):
		problem = "it has a control character; remove it"
	case text != "" && slices.Contains([]string{"", ".", "..", "~"}, head):
		problem = fmt.Sprintf("no backend is named; for a folder of this machine write local/%.200s", strings.TrimPrefix(text, "/"))
	case backend == "":
		problem = "no backend is named; " + envForm
	case !slices.Contains(backends, backend):
		problem = fmt.Sprintf("there is no backend %.200q; %s", backend, suggest.Hint(backend, backends))
	case takesAddress && provider == "":
		problem = fmt.Sprintf("%s needs a machine; write %[1]s@RUNTIME/workdir or %[1]s@[user@host:port]/workdir", backend)
	case hasProvider && (backend == Local || provider == "" || provider == Local && !takesAddress):
		problem = fmt.Sprintf("this machine takes no @; write %s%.200s", backend, env.Workdir)
	case hasProvider && !paths.IsName(provider) && (!takesAddress || !isDestination(provider)):
		problem = fmt.Sprintf("%.200q cannot name a runtime; only ssh takes an address, in brackets: ssh@[user@host:port]/workdir", provider)
	case backend == Local && env.Workdir == "":
		problem = "local needs a folder; write local/srv/repo, local/~/repo or local/./folder"
	default:
		return env, nil
	}
	return Env{}, errors.New(problem)
}

// isDestination reports whether text is [user@host:port], with nothing that ssh could take for an option.
func isDestination(text string) bool {
	inner, opened := strings.CutPrefix(text, "[")
	inner, closed := strings.CutSuffix(inner, "]")
	return opened && closed && inner != "" && !strings.HasPrefix(inner, "-") && !strings.Contains(inner, "@-") &&
		!strings.ContainsFunc(inner, func(r rune) bool { return !isLetter(r) && !isDigit(r) && !strings.ContainsRune("._-@:[]%", r) })
}
