package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/sdk/plugin"
)

func (a *app) accountAddCommand() *cli.Command {
	return &cli.Command{
		Name: "add", Usage: "make an account, from a sign-in, a key, a recipe or a folder",
		UsageText: "hmz account add CLI@NAME [--way WAY | --recipe RECIPE] [OPTIONS] [< KEY]",
		Description: `A key is read from stdin or a hidden prompt, never from an argument.
"hmz plugin show CLI" lists the ways to sign in. A recipe points a CLI at another
vendor or a local server, and "hmz account recipes" lists them.

  hmz account add CLI@work                        # the CLI's own sign-in, in a new home
  hmz account add CLI@paid < key.txt              # a key
  hmz account add CLI --recipe RECIPE < key.txt   # another vendor, as CLI@RECIPE
  hmz account add CLI@old --home ~/.CLI-work      # a folder that is signed in already`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "way", Usage: "the `WAY` to sign in, such as key or login; env reads NAME=VALUE lines"},
			&cli.StringFlag{Name: "recipe", Usage: "point the CLI at the server of `RECIPE`"},
		}, accountFlags(), []cli.Flag{toggle("replace", "remake an account that exists, and keep its home")}),
		Action: a.keyAction(2, a.accountAdd),
	}
}

func (a *app) accountAdd(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	if s.name = cmp.Or(s.name, c.String("recipe")); s.name == "" {
		return misused("%w", errNoAccountNamed)
	}
	m, made := s.listing.Manifest, account.Account{CLI: s.listing.Name, Name: s.name}
	way, caveats, err := a.chooseWay(c, m, &made)
	if err != nil {
		return refused(err)
	}
	if err := account.CheckFree(made.CLI, made.Name, c.Bool("replace")); err != nil {
		return refused(err)
	}
	if err := applyFlags(c, m, &made); err != nil {
		return refused(err)
	}
	if err := made.Validate(m); err != nil {
		return refused(err)
	}
	adopted := made.Home != "" && !c.IsSet("way") && len(way.Login) > 0
	var piped string
	if !adopted {
		if piped, err = a.answer(m, way, &made); err != nil {
			return refused(err)
		}
	}
	if err := s.vet(made); err != nil {
		return err
	}
	if len(way.Login) > 0 && !adopted {
		return a.addAndSignIn(c, s, made, way, piped)
	}
	return interruptible(func(c *cli.Context) error { return a.addOrUndo(c, s, made, caveats) })(c)
}

// store adds an account, and makes its home ready.
func (s subject) store(made account.Account, replace bool) (account.Launch, error) {
	if err := account.Add(made, replace); err != nil {
		return account.Launch{}, err
	}
	_, launch, err := s.open()
	if err == nil && made.Private {
		err = launch.Unshare(s.listing.Manifest, s.listing.Home("."))
	}
	return launch, err
}

func (a *app) addAndSignIn(c *cli.Context, s subject, made account.Account, way plugin.Way, piped string) error {
	launch, err := s.store(made, c.Bool("replace"))
	if err != nil {
		return err
	}
	if err := a.signIn(c, s, launch, way, piped); err != nil {
		return err
	}
	a.tellAdded(made, launch)
	a.learnModels(c, s, made, launch)
	return nil
}

// addOrUndo adds an account that needs no sign-in. Asking for its models can be slow,
// and a user who gives up then expects no new account, so a signal removes it again.
func (a *app) addOrUndo(c *cli.Context, s subject, made account.Account, caveats []string) error {
	isNew := account.CheckFree(made.CLI, made.Name, false) == nil
	launch, err := s.store(made, c.Bool("replace"))
	if err != nil {
		return err
	}
	a.learnModels(c, s, made, launch)
	if c.Err() != nil && isNew {
		if _, err := account.Remove(made.CLI, made.Name); err != nil {
			return err
		}
		return fmt.Errorf("%s was not added: %w", made, context.Cause(c.Context))
	}
	a.tellAdded(made, launch)
	for _, caveat := range caveats {
		a.tell("note: %s", caveat)
	}
	return nil
}

func (a *app) tellAdded(made account.Account, launch account.Launch) {
	a.tell("Added %s (%s). Use it as -a %[1]s.", made, launchSummary(launch))
}

// chooseWay starts the account from its recipe or its way.
func (a *app) chooseWay(c *cli.Context, m plugin.Manifest, made *account.Account) (way plugin.Way, caveats []string, err error) {
	switch {
	case c.IsSet("recipe") && c.IsSet("way"):
		return way, nil, misused("give --way or --recipe, not both")
	case c.IsSet("recipe"):
		way, recipe, err := made.UseRecipe(m, c.String("recipe"))
		caveats = recipe.Caveats
		if !recipe.Verified {
			caveats = append(caveats, "the recipe was never run against the vendor's server; it follows "+recipe.Source)
		}
		return way, caveats, err
	case c.IsSet("way"):
		way, err = account.FindWay(m, c.String("way"))
	default:
		way = a.usualWay(c, m)
	}
	made.UseWay(way)
	return way, nil, err
}

// usualWay picks a way to sign in when the user named none. It is the first that fits
// what they gave: a URL, a folder that is signed in, or a key in a pipe.
func (a *app) usualWay(c *cli.Context, m plugin.Manifest) plugin.Way {
	ways := account.Ways(m)
	for _, way := range ways {
		asksURL := slices.ContainsFunc(way.Asks, func(ask plugin.Ask) bool { return ask.Variable == m.Endpoint })
		asksKey := slices.ContainsFunc(way.Asks, func(ask plugin.Ask) bool {
			return slices.ContainsFunc(m.Keys, func(key plugin.Key) bool { return key.Variable == ask.Variable })
		})
		fits := asksKey && !isTerminal(a.In)
		if c.IsSet("url") {
			fits = asksURL
		} else if c.IsSet("home") {
			fits = len(way.Login) > 0
		}
		if fits {
			return way
		}
	}
	return ways[0]
}

// vet refuses an account that no run could use.
func (s subject) vet(candidate account.Account) error {
	err := candidate.Validate(s.listing.Manifest)
	if err == nil {
		_, err = candidate.Plan(s.listing, s.user, os.Environ())
	}
	return refused(err)
}

func (a *app) signIn(c *cli.Context, s subject, launch account.Launch, way plugin.Way, piped string) error {
	in := a.In
	if way.Stdin != "" {
		in = strings.NewReader(piped + "\n")
	}
	if err := launch.Login(c.Context, s.listing, way, in, a.Out, a.Err); err != nil {
		return fmt.Errorf("%w; try again with `hmz account login %s@%s`", err, s.listing.Name, s.name)
	}
	return nil
}

// learnModels fetches the account's list of models. The account works without it, so a failure is only a note.
func (a *app) learnModels(c *cli.Context, s subject, of account.Account, launch account.Launch) {
	_, err := of.Catalog(c.Context, s.listing, launch, true)
	if err != nil && c.Err() == nil && !errors.Is(err, errors.ErrUnsupported) {
		a.tell("note: its models are not known: %s", err)
	}
}

// answer asks for the values that the way needs and the options did not give, and sets them in the account.
// It returns the one value, if any, that goes to the sign-in command's stdin and is not stored.
func (a *app) answer(m plugin.Manifest, way plugin.Way, made *account.Account) (piped string, err error) {
	if way.Name == account.FreeWay && made.Recipe == "" {
		return "", a.readVariables(made)
	}
	open := slices.DeleteFunc(slices.Clone(way.Asks), func(ask plugin.Ask) bool { return made.Env[ask.Variable] != "" })
	next := a.answerer(open)
	for _, ask := range open {
		given, err := next(ask)
		if err != nil {
			return "", err
		}
		given = cmp.Or(given, ask.Default)
		switch {
		case given == "" && !ask.Optional:
			return "", fmt.Errorf("the way %s needs %s (%s); %s", cmp.Or(made.Recipe, way.Name), ask.Variable, ask.Prompt, howToGive(m, ask))
		case ask.Variable == way.Stdin:
			piped = given
		case given != "" && ask.Variable == m.Endpoint:
			made.SetServer(m, given)
		case given != "":
			made.Set(ask.Variable, given)
		}
	}
	return piped, nil
}

func howToGive(m plugin.Manifest, ask plugin.Ask) string {
	switch {
	case ask.Secret:
		return "pipe it in, or type it at the prompt"
	case ask.Variable == m.Endpoint:
		return "give it with --url"
	}
	return "give it with --set " + ask.Variable + "=VALUE"
}

// answerer prompts on a terminal. A pipe answers only the secrets, a line each.
func (a *app) answerer(asks []plugin.Ask) func(plugin.Ask) (string, error) {
	if isTerminal(a.In) {
		return func(ask plugin.Ask) (string, error) {
			question := ask.Prompt
			if ask.Default != "" || ask.Optional {
				question += " [" + cmp.Or(ask.Default, "none") + "]"
			}
			if ask.Secret {
				return a.readSecret(question)
			}
			return a.prompt(question, false)
		}
	}
	secrets := len(slices.DeleteFunc(slices.Clone(asks), func(ask plugin.Ask) bool { return !ask.Secret }))
	var lines []string
	return func(ask plugin.Ask) (line string, err error) {
		if !ask.Secret {
			return "", nil
		}
		if lines == nil {
			text, err := a.readSecret("")
			lines = append([]string{}, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...)
			if err != nil {
				return "", err
			}
			if len(lines) > secrets {
				return "", fmt.Errorf("stdin has %d lines, where %d is needed; pipe in the key alone", len(lines), secrets)
			}
		}
		if len(lines) > 0 {
			line, lines = secret.Clean(lines[0]), lines[1:]
		}
		return line, nil
	}
}

// readVariables reads NAME=VALUE lines, as a .env file has them.
func (a *app) readVariables(made *account.Account) error {
	for {
		text, err := a.readSecret("NAME=VALUE, or nothing to finish")
		if err != nil {
			return err
		}
		lines, err := scope.ParseDotenv(text)
		if err != nil {
			return err
		}
		for _, line := range lines {
			made.Set(line.Name, line.Value)
		}
		if text == "" || !isTerminal(a.In) {
			return nil
		}
	}
}

// accountFlags are those that add and update share.
func accountFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "url", Usage: "the model server's `URL`"},
		&cli.StringFlag{Name: "models", Usage: "its whole list of models, `A,B`; the first is the default"},
		&cli.StringFlag{Name: "add-models", Usage: "models `A,B` to offer beside the CLI's own"},
		&cli.StringFlag{Name: "context", Usage: "its models' context window in `TOKENS`, such as 64k (default: ask a local server)"},
		&cli.StringFlag{Name: "disallow", Usage: "the CLI's tools `A,B` that the model is not offered"},
		repeated("set", "", "give it the variable `NAME=VALUE`; not for keys"),
		&cli.StringFlag{Name: "home", Usage: "use `DIR`, an existing settings folder of the CLI, as its home"},
		&cli.StringFlag{Name: "program", Usage: "start `FILE` in place of the CLI on PATH"},
		toggle("share", "link your settings and skills into its home (the default, except with --home)"),
		toggle("no-share", "keep your settings and skills out of its home"),
		toggle("direct", "hand the key to the CLI, and bypass the gateway"),
		toggle("no-direct", "keep the key in the gateway (the default)"),
	}
}

// applyFlags changes what the options name, and nothing else.
func applyFlags(c *cli.Context, m plugin.Manifest, into *account.Account) error {
	for _, assignment := range c.StringSlice("set") {
		switch name, value, ok := strings.Cut(assignment, "="); {
		case !ok || !plugin.ValidVariable(name):
			return misused("write --set NAME=VALUE")
		case account.IsSecret(m, name, value):
			return fmt.Errorf("--set %s: %w", name, errKeyInArgs)
		case name == m.Home.Env:
			return fmt.Errorf("--set %s: give the folder with --home", name)
		default:
			into.Set(name, value)
		}
	}
	if address := c.String("url"); address != "" && m.Endpoint == "" {
		return fmt.Errorf("hmz knows no variable that points %s at a server; name it with --set NAME=URL", into.CLI)
	} else if address != "" {
		into.SetServer(m, address)
	} else if c.IsSet("url") {
		return errors.New("--url is empty, and the key would go to the CLI's own vendor; give a URL, or remake the account")
	}
	for flag, field := range map[string]*[]string{"models": &into.Models, "add-models": &into.AddedModels, "disallow": &into.DisallowedTools} {
		if c.IsSet(flag) {
			*field = commaList(c.String(flag))
		}
	}
	if c.IsSet("context") {
		if err := into.SetContext(m, c.String("context")); err != nil {
			return err
		}
	}
	if c.IsSet("home") {
		if err := into.Adopt(m, c.String("home")); err != nil {
			return err
		}
		into.Private = into.Home != "" // it has the user's settings already
	}
	if c.IsSet("program") {
		if err := into.UseProgram(c.String("program")); err != nil {
			return err
		}
	}
	return errors.Join(either(c, "no-share", "share", &into.Private), either(c, "direct", "no-direct", &into.Direct))
}

func (a *app) accountUpdateCommand() *cli.Command {
	return &cli.Command{
		Name: "update", Usage: "change what the options name, and leave the rest",
		UsageText:   "hmz account update CLI@NAME [--key] [OPTIONS]",
		Description: `An empty value, as in --models="", clears a list, a context, a home or a program.`,
		Flags: slices.Concat([]cli.Flag{toggle("key", "replace its key, from stdin or a hidden prompt")},
			accountFlags(), []cli.Flag{repeated("unset", "", "take the variable `NAME` away")}),
		Action: a.keyAction(2, a.accountUpdate),
	}
}

func (a *app) accountUpdate(c *cli.Context) error {
	s, err := a.subject(c)
	if err != nil {
		return err
	}
	if s.name == "" || c.NumFlags() == 0 {
		return misused("%w, and say what to change", errNoAccountNamed)
	}
	m := s.listing.Manifest
	changed, err := account.Find(s.listing.Name, s.name, s.user)
	if err == nil && !changed.Stored() {
		err = fmt.Errorf("%s is not in hmz's store; set its variables under accounts.%s.%s.env in the settings", changed, changed.CLI, changed.Name)
	}
	var variable, key string
	if err == nil && c.Bool("key") { // ask before taking the lock, so that it is not held while a person types
		if variable, err = changed.KeyVariable(m); err == nil {
			key, err = a.readSecret("The new key")
		}
		if err == nil && key == "" {
			err = errors.New("the key is empty, so nothing was changed; pipe it in, or type it at the prompt")
		}
	}
	if err != nil {
		return refused(err)
	}
	err = account.Update(changed.CLI, changed.Name, func(stored *account.Account) error {
		for _, name := range c.StringSlice("unset") {
			if _, set := stored.Env[name]; !set {
				return refused(fmt.Errorf("%s sets no such variable; `hmz account list --json` names those that it does", stored))
			}
			if name == m.Endpoint {
				return refused(fmt.Errorf("without %s the key would go to the CLI's own vendor; give another --url, or remake the account", name))
			}
			delete(stored.Env, name)
		}
		if key != "" {
			stored.SetKey(m, variable, key)
		}
		if err := applyFlags(c, m, stored); err != nil {
			return refused(err)
		}
		return s.vet(*stored)
	})
	if err != nil {
		return err
	}
	changed, launch, err := s.open()
	if err == nil && changed.Private {
		err = launch.Unshare(m, s.listing.Home("."))
	}
	if err == nil {
		a.tell("Updated %s (%s).", changed, launchSummary(launch))
	}
	return err
}
