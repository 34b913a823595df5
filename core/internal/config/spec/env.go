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

// Local is the backend that is this machine.
const Local = "local"

const envForm = "write role=backend[@provider][/workdir], as in repo=local/srv/repo"

// backends are the names that -e accepts. The built-in ones are listed here, so
// that a package can read a recorded choice without importing machine/backend.
var backends = []string{Local, "ssh", "docker", "swarm", "apple-container", "slurm"}

// AllowBackend lets -e name another backend. Call it only from init.
func AllowBackend(name string) {
	if !slices.Contains(backends, name) {
		backends = append(backends, name)
	}
}

// An Env says which directory, on which machine, fills a role.
type Env struct {
	Role     string
	Backend  string
	Provider string // a saved runtime, or [user@host:port] with its brackets; "" is this machine
	Workdir  string // with its leading slash; "" is the runtime's own
}

// String returns the item of -e that gives e.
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
	case backend == "ssh" && provider == "":
		problem = "ssh needs a machine; write ssh@RUNTIME/workdir or ssh@[user@host:port]/workdir"
	case hasProvider && (backend == Local || provider == "" || provider == Local && backend != "ssh"):
		problem = fmt.Sprintf("this machine takes no @; write %s%.200s", backend, env.Workdir)
	case hasProvider && !paths.IsName(provider) && (backend != "ssh" || !isDestination(provider)):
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
