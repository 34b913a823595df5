package account

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/sdk/plugin"
)

// Ways returns the ways to make an account of the CLI, [FreeWay] last.
func Ways(m plugin.Manifest) []plugin.Way {
	return append(slices.Clone(m.Ways), plugin.Way{Name: FreeWay, Help: "NAME=VALUE lines of your own"})
}

// FindWay returns the CLI's way of this name.
func FindWay(m plugin.Manifest, name string) (plugin.Way, error) {
	var known []string
	for _, way := range Ways(m) {
		if known = append(known, way.Name); way.Name == name {
			return way, nil
		}
	}
	return plugin.Way{}, fmt.Errorf("%s has no way %.80q; %s", m.Name, name, suggest.Hint(name, known))
}

// Follow starts the account from a way. Its questions are still to be answered.
func (a *Account) Follow(way plugin.Way) {
	a.Way, a.Args, a.Env = way.Name, way.Args, map[string]string{}
	maps.Copy(a.Env, way.Sets)
}

// Cook starts the account from a recipe, and returns the questions that are left as a way.
func (a *Account) Cook(m plugin.Manifest, name string) (plugin.Way, plugin.Recipe, error) {
	var known []string
	for _, r := range m.Recipes {
		if known = append(known, r.Name); r.Name != name {
			continue
		}
		way := plugin.Way{Name: FreeWay, Sets: r.Sets, Asks: []plugin.Ask{
			{Variable: m.Endpoint, Prompt: "The server's URL", Default: r.URL},
			{Variable: r.Key, Prompt: "The key for " + r.Name, Secret: true, Optional: r.Keyless},
		}}
		if a.Follow(way); r.URL != "" {
			a.Env[m.Endpoint] = r.URL
		}
		a.Recipe, a.Models, a.DisallowedTools = r.Name, r.Models, r.DisallowedTools
		return way, r, nil
	}
	return plugin.Way{}, plugin.Recipe{}, fmt.Errorf("%s has no recipe %.80q; %s", m.Name, name,
		cmp.Or(suggest.Hint(name, known), "`hmz account recipes` names the CLIs that have some"))
}

// KeyVariable returns the variable that holds the account's key, or would.
func (a Account) KeyVariable(m plugin.Manifest) (string, error) {
	way, _ := FindWay(m, a.Way) // one that the adapter has dropped asks nothing
	if a.Recipe != "" {
		way, _, _ = new(Account).Cook(m, a.Recipe)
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

// Set gives the account a variable, without what a paste left around the value.
func (a *Account) Set(variable, value string) {
	if a.Env == nil {
		a.Env = map[string]string{}
	}
	a.Env[variable] = secret.Clean(value)
}

// SetKey replaces the key. An account that had it in a former variable
// also gets what its way now sets, which may name the key's server.
func (a *Account) SetKey(m plugin.Manifest, variable, key string) {
	a.Set(variable, key)
	way, _ := FindWay(m, a.Way) // one that the adapter has dropped asks nothing
	for _, ask := range way.Asks {
		if ask.Variable != variable || a.Env[ask.Formerly] == "" {
			continue
		}
		delete(a.Env, ask.Formerly)
		for name, value := range way.Sets {
			a.Env[name] = cmp.Or(a.Env[name], value)
		}
	}
}

// Adopt makes an existing folder the account's home. "" gives it its own again.
func (a *Account) Adopt(m plugin.Manifest, dir string) (err error) {
	if a.Home = ""; dir == "" {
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
	if a.Program = program; program == "" {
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

// Vet refuses what may not be stored.
func (a Account) Vet(m plugin.Manifest) error {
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
	return a.vetModels()
}

func (a Account) vetModels() error {
	switch {
	case len(a.Models) > 0 && len(a.AddedModels) > 0:
		return fmt.Errorf("%s has a whole list of models, which --add-models cannot extend; name them all with --models", a)
	case a.Recipe != "" && len(a.Models)+len(a.AddedModels) == 0:
		return fmt.Errorf("the recipe %s needs the server's models; name them with --models, the default first", a.Recipe)
	}
	return nil
}

// Point gives the account another server, also where its arguments name the last one.
func (a *Account) Point(m plugin.Manifest, address string) {
	former := a.Env[m.Endpoint]
	a.Set(m.Endpoint, strings.TrimRight(secret.Clean(address), "/"))
	if m.Dialect == plugin.AnthropicMessages { // its clients add /v1 themselves
		a.Set(m.Endpoint, strings.TrimSuffix(a.Env[m.Endpoint], "/v1"))
	}
	a.Args = slices.Clone(a.Args)
	for i, arg := range a.Args {
		if former != "" {
			a.Args[i] = strings.ReplaceAll(arg, former, a.Env[m.Endpoint])
		}
	}
}
