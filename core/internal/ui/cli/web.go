package cli

import (
	"context"
	"errors"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/run/daemon"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/web"
)

func (a *app) webCommand() *cli.Command {
	return &cli.Command{
		Name: "web", Usage: "serve the web interface on this machine", UsageText: "hmz web [--port N] [--no-open]",
		Description: `Prints an address that holds a new key, and opens it in your browser. Whoever
has the key can do all that you can with hmz. Runs go on when the server ends.`,
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "port", Usage: "listen on port `N` of 127.0.0.1", DefaultText: "any free one"},
			toggle("no-open", "only print the address"),
		},
		Action: a.action(0, 0, inWorkspace(a.web)),
	}
}

func (a *app) web(c *cli.Context, workspace string) error {
	port := c.Int("port")
	if port < 0 || port > 65535 {
		return misused("--port takes a number from 0 to 65535, not %d", port)
	}
	ctx, stop := context.WithCancelCause(c.Context)
	defer stop(nil)
	defer watchSignals(stop).close()
	server, err := web.Listen(ctx, workspace, port)
	if err != nil {
		return refused(err)
	}
	if err := a.print(server.URL() + "\n"); err != nil {
		return err
	}
	crash.Watch()
	go func() {
		if notice := server.Notice(); notice != "" {
			a.tell("%s", notice)
		}
	}()
	if !c.Bool("no-open") {
		remove, err := server.Open()
		defer remove()
		if err != nil {
			a.tell("hmz web: cannot open a browser (%v); open the address yourself", err)
		}
	}
	err = server.Serve()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	return errors.Join(err, daemon.StopHeld(grace))
}
