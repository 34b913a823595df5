// Package account keeps the accounts of CLIs, each with its own variables and
// home, and says how to start a CLI under one.
package account

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/sdk/plugin"
)

// The accounts that every CLI has.
const (
	Local = "local" // the CLI's own sign-in
	Shell = "env"   // the key that the shell exports
)

// FreeWay is the way to make an account from variables of the user's choosing, with no questions.
const FreeWay = "env"

// An Account is the content of a provider.json. Env may hold keys, so never print one whole.
type Account struct {
	CLI  string            `json:"cli"`
	Name string            `json:"name"`
	Way  string            `json:"way"`
	Env  map[string]string `json:"env"`
	Args []string          `json:"args"`
	Made string            `json:"made"`

	Recipe  string `json:"recipe,omitempty"`
	Home    string `json:"home,omitempty"`    // an existing folder that the user gave as its home
	Private bool   `json:"private,omitempty"` // its home takes nothing from the user's
	Program string `json:"program,omitempty"`
	Direct  bool   `json:"direct,omitempty"` // its key bypasses the gateway

	Models          []string `json:"models,omitempty"`       // these replace the catalogue; the first is the default
	AddedModels     []string `json:"added_models,omitempty"` // these extend the catalogue
	DisallowedTools []string `json:"disallowed_tools,omitempty"`
	Context         int      `json:"context,omitempty"` // how many tokens its models hold; 0 leaves that to the server or the CLI

	stored bool // false for one that is built in, or only in the settings
}

func (a Account) String() string { return a.CLI + "@" + a.Name }

// Stored reports whether the account has a provider.json.
func (a Account) Stored() bool { return a.stored }

func (a Account) isBuiltIn(name string) bool { return !a.stored && a.Name == name }

// ErrUnknown is wrapped by the error for an account that does not exist.
var ErrUnknown = errors.New("no account")

// CheckName refuses what cannot name an account.
func CheckName(name string) error {
	const longest = 100
	switch {
	case secret.LooksLikeKey(name):
		return errors.New("the account's name looks like a key; name it work, say, and give the key on stdin")
	case !paths.IsName(name) || len(name) > longest:
		return fmt.Errorf("%.100q cannot name an account; use up to %d letters, digits and ._-, and start with a letter or a digit", name, longest)
	}
	return nil
}

// Find returns a stored account, or else one that is built in or that the
// settings define. The name "" is [Local].
func Find(cli, name string, user *settings.Settings) (Account, error) {
	if name == "" || name == Local {
		return Account{CLI: cli, Name: Local}, nil
	}
	a, err := read(cli, name)
	if !errors.Is(err, ErrUnknown) {
		return a, err
	}
	if _, defined := user.Accounts[cli][name]; defined || name == Shell {
		return Account{CLI: cli, Name: name, Way: FreeWay}, nil
	}
	hint := suggest.Hint(name, append(Names(user)[cli], Local, Shell))
	return Account{}, fmt.Errorf("%w; %s (or make it with `hmz account add %s@%s`)", err, hint, cli, name)
}

// Names returns the accounts that are stored or in the settings, sorted, by CLI.
func Names(user *settings.Settings) map[string][]string {
	names := storedNames()
	for cli, defined := range user.Accounts {
		all := slices.AppendSeq(names[cli], maps.Keys(defined))
		slices.Sort(all)
		names[cli] = slices.Compact(all)
	}
	return names
}

// folder returns the folder of the account's provider.json and its home/, user/ and config/.
func (a Account) folder() (string, error) {
	root, err := storeRoot()
	if a.isBuiltIn(Shell) {
		return filepath.Join(root, a.CLI, "_"+Shell), err
	}
	return filepath.Join(root, a.CLI, a.Name), err
}

// Ways returns the ways to make an account of the CLI, [FreeWay] last.
func Ways(m plugin.Manifest) []plugin.Way {
	return append(slices.Clone(m.Ways), plugin.Way{Name: FreeWay, Help: "NAME=VALUE lines of your own"})
}

// FindWay returns the CLI's way of this name.
func FindWay(m plugin.Manifest, name string) (plugin.Way, error) {
	var known []string
	for _, way := range Ways(m) {
		if way.Name == name {
			return way, nil
		}
		known = append(known, way.Name)
	}
	return plugin.Way{}, fmt.Errorf("%s has no way %.80q; %s", m.Name, name, suggest.Hint(name, known))
}

// UseWay resets the account to what a way sets. The way's questions are still to be answered.
func (a *Account) UseWay(way plugin.Way) {
	a.Way = way.Name
	a.Args = way.Args
	a.Env = map[string]string{}
	maps.Copy(a.Env, way.Sets)
}

// UseRecipe resets the account to a recipe. It returns the remaining questions as a way.
func (a *Account) UseRecipe(m plugin.Manifest, name string) (plugin.Way, plugin.Recipe, error) {
	var known []string
	for _, r := range m.Recipes {
		if r.Name != name {
			known = append(known, r.Name)
			continue
		}
		way := plugin.Way{Name: FreeWay, Sets: r.Sets, Asks: []plugin.Ask{
			{Variable: m.Endpoint, Prompt: "The server's URL", Default: r.URL},
			{Variable: r.Key, Prompt: "The key for " + r.Name, Secret: true, Optional: r.Keyless},
		}}
		a.UseWay(way)
		if r.URL != "" {
			a.Env[m.Endpoint] = r.URL
		}
		a.Recipe = r.Name
		a.Models = r.Models
		a.DisallowedTools = r.DisallowedTools
		return way, r, nil
	}
	return plugin.Way{}, plugin.Recipe{}, fmt.Errorf("%s has no recipe %.80q; %s", m.Name, name,
		cmp.Or(suggest.Hint(name, known), "`hmz account recipes` names the CLIs that have some"))
}

// KeyVariable returns the variable that holds the account's key, or would.
func (a Account) KeyVariable(m plugin.Manifest) (string, error) {
	way, _ := FindWay(m, a.Way) // a way that the adapter no longer has is empty
	if a.Recipe != "" {
		way, _, _ = new(Account).UseRecipe(m, a.Recipe)
	}
	for _, ask := range way.Asks {
		if ask.Secret && ask.Variable != way.Stdin {
			return ask.Variable, nil
		}
	}
	for _, key := range m.Keys {
		if a.Env[key.Variable] != "" {
			return key.Variable, nil
		}
	}
	return "", fmt.Errorf("%s has no key to replace; sign in with `hmz account login`, or remake it with `hmz account add --replace`", a)
}

// Set sets one of the account's variables, less the white space that a paste leaves around the value.
func (a *Account) Set(variable, value string) {
	if a.Env == nil {
		a.Env = map[string]string{}
	}
	a.Env[variable] = secret.Clean(value)
}

// SetKey replaces the key. If the account kept it in a variable that the way no longer
// uses, the account also gets what the way now sets, which may name the key's server.
func (a *Account) SetKey(m plugin.Manifest, variable, key string) {
	a.Set(variable, key)
	way, _ := FindWay(m, a.Way) // a way that the adapter no longer has is empty
	for _, ask := range way.Asks {
		if ask.Variable != variable || a.Env[ask.Formerly] == "" {
			continue
		}
		a.eraseFormerKey(m, ask)
		delete(a.Env, ask.Formerly)
		for name, value := range way.Sets {
			a.Env[name] = cmp.Or(a.Env[name], value)
		}
	}
}

// Adopt makes an existing folder the account's home. With "", the home is again the one that hmz makes.
func (a *Account) Adopt(m plugin.Manifest, dir string) (err error) {
	if dir == "" {
		a.Home = ""
		return nil
	}
	if m.Home.Env == "" {
		return fmt.Errorf("hmz knows no variable that moves the home of %s; leave out --home, and name the variable with --set", a.CLI)
	}
	if a.Home, err = absolute(dir); err != nil {
		return err
	}
	if info, err := os.Stat(a.Home); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; give one that exists, or leave out --home for a new one", a.Home)
	}
	return checkHome(m, a.Home)
}

// UseProgram names the account's own executable. "" is the CLI on PATH.
func (a *Account) UseProgram(program string) (err error) {
	a.Program = program
	if program == "" {
		return nil
	}
	if strings.Contains(program, "/") {
		a.Program, err = absolute(program)
	}
	if err == nil {
		_, err = exec.LookPath(a.Program)
	}
	if err != nil {
		return fmt.Errorf("the program cannot be run: %w; give an executable's name or path", err)
	}
	return nil
}

// Validate refuses what may not be stored.
func (a Account) Validate(m plugin.Manifest) error {
	keyed := false
	for name, value := range a.Env {
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("%s holds a NUL; give it again, as UTF-8 text", name)
		}
		keyed = keyed || IsSecret(m, name, value)
	}
	if address, set := a.Env[m.Endpoint]; set {
		if err := CheckURL(address, keyed); err != nil {
			return fmt.Errorf("%s: %w", m.Endpoint, err)
		}
	}
	if _, set := a.Env[m.Home.Env]; set && a.Home != "" {
		return fmt.Errorf("both --home and %s name a home; keep one", m.Home.Env)
	}

	switch {
	case len(a.Models) > 0 && len(a.AddedModels) > 0:
		return fmt.Errorf("%s has a whole list of models, which --add-models cannot extend; name them all with --models", a)
	case a.Recipe != "" && len(a.Models)+len(a.AddedModels) == 0:
		return fmt.Errorf("the recipe %s needs the server's models; name them with --models, the default first", a.Recipe)
	}
	return nil
}

// SetServer points the account at another server, also in any argument that names the old one.
func (a *Account) SetServer(m plugin.Manifest, address string) {
	former := a.Env[m.Endpoint]
	address = strings.TrimRight(secret.Clean(address), "/")
	if m.Dialect == plugin.AnthropicMessages { // clients of Anthropic's API add /v1 themselves
		address = strings.TrimSuffix(secret.Clean(address), "/v1")
	}
	a.Set(m.Endpoint, address)
	a.Args = slices.Clone(a.Args)
	for i, arg := range a.Args {
		if former != "" {
			a.Args[i] = strings.ReplaceAll(arg, former, a.Env[m.Endpoint])
		}
	}
}
