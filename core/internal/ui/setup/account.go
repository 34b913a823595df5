package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin"
)

// A Roster is the CLIs and accounts of this machine.
type Roster struct {
	User     *settings.Settings
	CLIs     []adapter.Listing
	Accounts []account.Report // with the CLIs' own sign-ins, where a quota or a limit is known
}

// Survey finds the CLIs and accounts that a run in the workspace would find.
func Survey(ctx context.Context, workspace string) (*Roster, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	finder, err := adapter.NewFinder(user, workspace)
	if err != nil {
		return nil, err
	}
	clis := finder.List(ctx)
	accounts := account.Reports(clis, user, os.Environ())
	clis = slices.DeleteFunc(clis, func(l adapter.Listing) bool { return l.Manifest.Generic && l.CLI.Added == nil })
	return &Roster{user, clis, accounts}, nil
}

// CLI finds a CLI by name or alias. If there is none, the listing's Err says so.
func (r *Roster) CLI(name string) adapter.Listing {
	for _, l := range r.CLIs {
		if l.Name == name || slices.Contains(l.Manifest.Aliases, name) {
			return l
		}
	}
	return adapter.Listing{Name: name, Err: fmt.Errorf("no adapter is named %s", name)}
}

// Unfit says why a CLI cannot fill a role, or returns nil. A run checks again when it starts.
func Unfit(l adapter.Listing, role decl.Role) error {
	if err := l.Usable(); err != nil {
		return err
	}
	if reasons := plan.Misfits(role, spec.Agent{}, l); len(reasons) > 0 {
		reason, _, _ := strings.Cut(reasons[0], ";") // the advice after the semicolon is for the command line
		return errors.New(reason)
	}
	return nil
}

// Models returns an account's catalogue, which is empty if its CLI can give none.
func (r *Roster) Models(ctx context.Context, cli, name string, afresh bool) ([]account.Model, error) {
	l := r.CLI(cli)
	if l.Err != nil {
		return nil, l.Err
	}
	found, err := account.Find(l.Name, name, r.User)
	if err != nil {
		return nil, err
	}
	launch, err := account.Resolve(l, name, r.User, os.Environ())
	if err != nil {
		return nil, err
	}
	catalog, err := found.Catalog(ctx, l, launch, afresh)
	if errors.Is(err, errors.ErrUnsupported) {
		err = nil // the user can still type a model's name
	}
	return catalog.Models, err
}

// An Application is the form that adds an account. It becomes a call of `hmz account add`.
type Application struct {
	CLI, Name, Models, Home string
	Manifest                plugin.Manifest
	Way                     plugin.Way
	Recipe                  plugin.Recipe
	Answers                 []string // one for each of Way.Asks
}

// Applications returns a blank form for each of a CLI's ways to sign in, and for each of its recipes.
func Applications(l adapter.Listing) (all []Application) {
	for _, way := range account.Ways(l.Manifest) {
		all = append(all, Application{CLI: l.Name, Manifest: l.Manifest, Way: way})
	}
	for _, recipe := range l.Manifest.Recipes {
		way, _, _ := new(account.Account).UseRecipe(l.Manifest, recipe.Name) // cannot fail, since the recipe comes from this manifest
		all = append(all, Application{CLI: l.Name, Manifest: l.Manifest, Way: way, Recipe: recipe})
	}
	return all
}

// Free reports whether the user chooses which environment variables the account sets.
func (a *Application) Free() bool { return a.Way.Name == account.FreeWay && a.Recipe.Name == "" }

// SignsIn reports whether the way runs a sign-in that needs the terminal.
func (a *Application) SignsIn() bool { return len(a.Way.Login) > 0 && a.Way.Stdin == "" }

// Public returns the check for a field that will be a command-line argument. It refuses
// what looks like a key, since other users can read arguments.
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

// Command returns hmz's arguments, and its standard input, which carries the secrets.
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
		case ask.Secret && skipped != "": // secrets are read line by line, so an earlier one cannot be skipped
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

// An Amendment is the form that changes an account. It becomes a call of `hmz account update`.
// An empty Key and a nil field leave that part as it is.
type Amendment struct {
	Key         string
	URL, Models *string
}

// Command returns hmz's arguments, and its standard input, which carries the key.
func (a Amendment) Command(l adapter.Listing, name string) (args []string, stdin string, err error) {
	if l.Err != nil {
		return nil, "", l.Err
	}
	form := Application{Manifest: l.Manifest}
	var options []string
	if a.URL != nil {
		if err := form.Public(l.Manifest.Endpoint)(*a.URL); err != nil {
			return nil, "", fmt.Errorf("url: %w", err)
		}
		options = append(options, "--url="+*a.URL)
	}
	if a.Models != nil {
		if err := form.Public("MODELS")(*a.Models); err != nil {
			return nil, "", fmt.Errorf("models: %w", err)
		}
		options = append(options, "--models="+*a.Models)
	}
	if key := secret.Clean(a.Key); key != "" {
		options = append(options, "--key")
		stdin = key + "\n"
	}
	if len(options) == 0 {
		return nil, "", errors.New("nothing was changed; give a new key, URL or list of models")
	}
	return append([]string{"account", "update", l.Name + "@" + name}, options...), stdin, nil
}

// Self returns a command that runs this same binary, for work that only package cli can do.
func Self(ctx context.Context, workspace string, args []string) *exec.Cmd {
	path, err := os.Executable()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = workspace
	cmd.Err = cmp.Or(err, cmd.Err)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second // a browser that a sign-in opened may hold its streams
	return cmd
}

// Hmz runs an hmz command, and returns its stdout and stderr. Secrets must go in stdin, since other users can read arguments.
func Hmz(ctx context.Context, workspace, stdin string, args ...string) (printed, told string, err error) {
	var out, errOut strings.Builder
	cmd := Self(ctx, workspace, args)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &out
	cmd.Stderr = &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), Cause(err, errOut.String())
}

// Cause returns the error of a failed command: the end of its stderr, told, or if that is empty err itself.
func Cause(err error, told string) error {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(told), "\n")
	told = strings.Join(lines[max(len(lines)-12, 0):], "\n")
	if told == "" {
		return err
	}
	if _, message, found := strings.Cut(told, ": error: "); found && len(lines) == 1 {
		told = message
	}
	return errors.New(told)
}
