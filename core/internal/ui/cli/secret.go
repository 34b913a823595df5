package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/secret"
)

func (a *app) secretCommand() *cli.Command {
	return a.group("secret", "store keys that the settings refer to as {secret: NAME}",
		&cli.Command{
			Name: "list", Usage: "list the secrets, by name and fingerprint",
			UsageText: "hmz secret list [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 0, a.secretList),
		},
		&cli.Command{
			Name: "set", Usage: "store a secret from stdin or a hidden prompt; no command shows it again",
			UsageText: "hmz secret set NAME [< FILE]",
			Action:    a.keyAction(1, a.secretSet),
		},
		&cli.Command{
			Name: "remove", Usage: "delete a secret", UsageText: "hmz secret remove NAME",
			Action: a.action(1, 1, func(c *cli.Context) error { return refused(secret.Remove(c.Args().First())) }),
		})
}

var errKeyInArgs = errors.New("a key is never an argument, which other users and the shell's history can see; pipe it in, or type it at the prompt")

// keyAction is [app.action] for a command that takes a key. Its error does not quote a stray argument, which may be the key.
func (a *app) keyAction(most int, do cli.ActionFunc) cli.ActionFunc {
	return a.action(1, math.MaxInt, func(c *cli.Context) error {
		if c.NArg() > most {
			return misused("there are too many arguments; %w", errKeyInArgs)
		}
		return do(c)
	})
}

func (a *app) secretList(c *cli.Context) error {
	entries, err := secret.List()
	if err != nil {
		return err
	}
	if len(entries) == 0 && !c.Bool("json") {
		a.tell("No secrets. Store one with `hmz secret set NAME`.")
		return nil
	}
	rows := table{{"NAME", "FINGERPRINT", "CHANGED"}}
	for _, entry := range entries {
		rows.add(entry.Name, entry.Fingerprint, entry.Changed.Local().Format(time.DateTime))
	}
	return a.printList(c, entries, rows)
}

func (a *app) secretSet(c *cli.Context) error {
	name := c.Args().First()
	if err := secret.CheckName(name); err != nil {
		return refused(err)
	}
	value, err := a.readSecret("The value of " + name)
	if err != nil {
		return refused(err)
	}
	if value == "" {
		return refused(fmt.Errorf("the value is empty, so %s was not changed; pipe it in, or type it at the prompt", name))
	}
	if err := secret.Set(name, value); err != nil {
		return err
	}
	a.tell("Stored %s, with the fingerprint %s.", name, secret.Fingerprint(value))
	return nil
}
