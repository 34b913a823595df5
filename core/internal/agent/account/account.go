// Package account keeps the accounts of CLIs, each with its own variables and
// home, and says how to start a CLI under one.
package account

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
)

// The accounts that every CLI has.
const (
	Local = "local" // the CLI's own sign-in
	Shell = "env"   // the key that the shell exports
)

// FreeWay is the way of an account that is only the variables which the user gave.
const FreeWay = "env"

// An Account is a provider.json. Env may hold keys, so it is never printed whole.
type Account struct {
	CLI  string            `json:"cli"`
	Name string            `json:"name"`
	Way  string            `json:"way"`
	Env  map[string]string `json:"env"`
	Args []string          `json:"args"`
	Made string            `json:"made"`

	Recipe  string `json:"recipe,omitempty"`
	Home    string `json:"home,omitempty"`    // an adopted folder
	Private bool   `json:"private,omitempty"` // its home takes nothing from the user's
	Program string `json:"program,omitempty"`
	Direct  bool   `json:"direct,omitempty"` // its key bypasses the gateway

	Models          []string `json:"models,omitempty"`       // in place of the catalogue; the first is the default
	AddedModels     []string `json:"added_models,omitempty"` // beside the catalogue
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

// folder holds the account's provider.json and its home/, user/ and config/.
func (a Account) folder() (string, error) {
	root, err := storeRoot()
	if a.isBuiltIn(Shell) {
		return filepath.Join(root, a.CLI, "_"+Shell), err
	}
	return filepath.Join(root, a.CLI, a.Name), err
}
