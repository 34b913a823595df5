package setup

import (
	"errors"
	"fmt"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/sdk/plugin"
)

// An Application is what `hmz account add` will be given.
type Application struct {
	CLI, Name, Models, Home string
	Manifest                plugin.Manifest
	Way                     plugin.Way
	Recipe                  plugin.Recipe
	Answers                 []string // to the way's questions
}

// Applications returns a blank one for each of the CLI's ways and recipes.
func Applications(l adapter.Listing) (all []Application) {
	for _, way := range account.Ways(l.Manifest) {
		all = append(all, Application{CLI: l.Name, Manifest: l.Manifest, Way: way})
	}
	for _, recipe := range l.Manifest.Recipes {
		way, _, _ := new(account.Account).Cook(l.Manifest, recipe.Name) // the name is the manifest's own
		all = append(all, Application{CLI: l.Name, Manifest: l.Manifest, Way: way, Recipe: recipe})
	}
	return all
}

// Free reports whether the user names the variables.
func (a *Application) Free() bool { return a.Way.Name == account.FreeWay && a.Recipe.Name == "" }

// SignsIn reports whether the way runs a sign-in that needs the terminal.
func (a *Application) SignsIn() bool { return len(a.Way.Login) > 0 && a.Way.Stdin == "" }

// Public refuses a key in a field that will be an argument.
func (a *Application) Public(variable string) func(string) error {
	return func(text string) error {
		switch {
		case account.IsSecret(a.Manifest, variable, text):
			return errors.New("that looks like a key, and this field is not for one")
		case variable == "NAME":
			return account.CheckName(text)
		case variable == a.Manifest.Endpoint:
			return account.CheckURL(text, false)
		}
		return nil
	}
}

// Command returns the arguments, and the secrets as stdin takes them.
func (a *Application) Command() (args []string, stdin string, err error) {
	if a.Name == "" {
		return nil, "", errors.New("the account needs a name")
	}
	args = []string{"account", "add", a.CLI + "@" + a.Name}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	if a.Recipe.Name == "" && a.Home == "" { // with --way, a folder would be signed in afresh
		option("way", a.Way.Name)
	}
	option("recipe", a.Recipe.Name)
	option("models", a.Models)
	option("home", a.Home)
	skipped := ""
	for i, ask := range a.Way.Asks {
		switch answer := a.Answers[i]; {
		case ask.Secret && a.SignsIn():
		case answer == "" && !ask.Optional && ask.Default == "":
			return nil, "", fmt.Errorf("%q needs an answer", ask.Prompt)
		case answer == "" && ask.Secret:
			skipped = ask.Prompt
		case answer == "":
		case a.Free():
			stdin += ask.Variable + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(answer) + "\"\n"
		case ask.Secret && skipped != "": // stdin has no way to leave a line out
			return nil, "", fmt.Errorf("give %q too, or add the account with `hmz account add` at a terminal", skipped)
		case ask.Secret:
			stdin += answer + "\n"
		case ask.Variable == a.Manifest.Endpoint:
			option("url", answer)
		default:
			option("set", ask.Variable+"="+answer)
		}
	}
	return args, stdin, nil
}
