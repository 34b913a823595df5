package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/sdk/plugin"
)

// accountFlags are those that add and update share.
func accountFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "url", Usage: "the model server's `URL`"},
		&cli.StringFlag{Name: "models", Usage: "its whole list of models, `A,B`; the first is the default"},
		&cli.StringFlag{Name: "add-models", Usage: "models `A,B` to list beside the catalogue"},
		&cli.StringFlag{Name: "context", Usage: "its models hold `TOKENS`, such as 64k (default: ask a local server)"},
		&cli.StringFlag{Name: "disallow", Usage: "the CLI's tools `A,B` that the model is not offered"},
		repeated("set", "", "give it the variable `NAME=VALUE`, which is no key"),
		&cli.StringFlag{Name: "home", Usage: "adopt `DIR`, a home of the CLI's that exists"},
		&cli.StringFlag{Name: "program", Usage: "start `FILE` in place of the CLI on PATH"},
		toggle("share", "link your settings and skills into its home (the default, unless it is adopted)"),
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
