package cli

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/run/phone"
)

func (a *app) phoneCommand() *cli.Command {
	return a.group("phone", "get a run's questions, limits and end on a phone, through ntfy",
		&cli.Command{
			Name: "setup", Usage: "make a new random topic, send a test message to it, and print its address",
			UsageText: "hmz phone setup [--url URL] [--token [< FILE]]",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "url", Usage: "the ntfy server's `URL`; by default that of the settings, else " + phone.PublicURL},
				toggle("token", "read the server's access token from stdin or a hidden prompt"),
			},
			Action: a.phoneSetupAction(),
		},
		&cli.Command{Name: "test", Usage: "send a test message", UsageText: "hmz phone test", Action: a.action(0, 0, a.phoneTest)},
		&cli.Command{Name: "remove", Usage: "forget the topic and the token", UsageText: "hmz phone remove", Action: a.action(0, 0, a.phoneRemove)})
}

// phoneSetupAction does not quote a stray argument, which may be the token.
func (a *app) phoneSetupAction() cli.ActionFunc {
	setup := a.action(0, 0, a.phoneSetup)
	return func(c *cli.Context) error {
		if a.misuse == nil && c.NArg() > 0 {
			return misused("there are too many arguments; %w", errKeyInArgs)
		}
		return setup(c)
	}
}

func (a *app) phoneSetup(c *cli.Context) (err error) {
	if c.IsSet("url") && c.String("url") == "" {
		return misused("--url is empty; give the server's address")
	}
	var token string
	if c.Bool("token") {
		if token, err = a.readSecret("The server's access token"); err != nil {
			return refused(err)
		}
		if token == "" {
			return refused(errors.New("the token is empty, so nothing was changed; pipe it in, or type it at the prompt"))
		}
	}
	server, err := phone.Draft(c.String("url"), token)
	if err != nil {
		return refused(err)
	}
	warning, err := server.Test(c.Context)
	if err != nil {
		return fmt.Errorf("nothing was changed, since %w", err)
	}
	if err := server.Save(token != ""); err != nil {
		return err
	}
	a.tell("Subscribe to this topic in the ntfy app, where a test message waits. It replaces any earlier one.")
	a.tell("Keep it to yourself: whoever knows it can answer your runs. It is not shown again.")
	if warning != "" {
		a.tell("%s", warning)
	}
	return a.print(server.URL + "/" + server.Topic + "\n")
}

func (a *app) phoneTest(c *cli.Context) error {
	server, err := phone.Load()
	if err != nil {
		return refused(err)
	}
	warning, err := server.Test(c.Context)
	if err != nil {
		return err
	}
	a.tell("Sent a test message through %s.", server.URL)
	if warning != "" {
		a.tell("%s", warning)
	}
	return nil
}

func (a *app) phoneRemove(*cli.Context) error {
	if err := phone.Forget(); err != nil {
		return err
	}
	a.tell("Runs that start from now on send nothing to a phone.")
	return nil
}
