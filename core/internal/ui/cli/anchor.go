package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/link"
	"hmz.local/core/internal/machine/link/target"
	"hmz.local/core/internal/run/standalone"
)

func (a *app) anchorCommand() *cli.Command {
	return &cli.Command{
		Name: "anchor", Usage: "run an agent here whose work happens on another machine", Args: true,
		UsageText:   "hmz internal anchor [OPTIONS] AGENT [ARGUMENT...]\nhmz internal anchor [OPTIONS] --check\nhmz internal anchor serve|rendezvous [OPTIONS]",
		Description: "A target is " + target.Spellings + ".\n\nIt exits with the agent's status, 1 if the link fails, 2 for bad options, 127 if the agent is missing, or 130 if interrupted.",
		Flags:       anchorFlags(), Subcommands: []*cli.Command{a.anchorServeCommand(), a.rendezvousCommand()},
		Action: a.action(0, math.MaxInt, a.anchor),
	}
}

func (a *app) anchor(c *cli.Context) error {
	if c.Bool("check") == c.Args().Present() {
		return misused("give either an agent or --check")
	}
	log, badLevel := a.anchorLog(c, slog.LevelWarn)
	user, unreadable := settings.Load()
	if err := cmp.Or(checkAnchorFlags(c), badLevel, unreadable); err != nil {
		return refused(err)
	}
	to, err := target.Parse(cmp.Or(c.String("target"), takeVariable("HUMANIZE_TARGET"), "local"),
		target.Options{User: user, Token: cmp.Or(c.String("token"), takeVariable("HUMANIZE_TOKEN")), Broker: c.String("broker"), Log: log})
	switch {
	case err != nil:
		return refused(fmt.Errorf("--target: %w", err))
	case c.IsSet("token") && to.Scheme != "tcp" && to.Scheme != "peer":
		return misused("--token is only for tcp:// and peer://")
	case c.IsSet("broker") && to.Scheme != "peer":
		return misused("--broker is only for peer://")
	}
	request, err := anchorRequest(c, to.Dir)
	if err == nil {
		request.Finder, err = newFinder()
	}
	if err != nil {
		return refused(err)
	}
	request.Target, request.In, request.Out, request.Err = to.Name, a.In, a.Out, a.Err

	ctx, stop := context.WithCancelCause(c.Context)
	signals := watchSignals(stop)
	defer signals.close()
	var status int
	if request.Link, err = to.Dial(ctx); err == nil {
		defer request.Link.Close()
		log.Debug("linked", "target", to.Name, "host", request.Link.Host)
		switch {
		case c.Bool("check"):
			return a.describeTarget(request.Link, to.Name)
		case c.Bool("native"):
			status, err = standalone.Native(ctx, request)
		default:
			status, err = standalone.Anchored(ctx, request)
		}
	}
	if _, missing := errors.AsType[standalone.MissingError](err); missing {
		status = exitNoProgram
	} else if _, unfit := errors.AsType[standalone.UnfitError](err); unfit {
		status = exitRefused
	} else if signal := signals.received(); signal != 0 {
		status = exitSignal + int(signal)
	} else if err != nil {
		status = exitFailed
	}
	return &statusError{err, status}
}

func (a *app) describeTarget(l *link.Link, name string) error {
	return a.printJSON(struct {
		Target   string        `json:"target"`
		Hostname string        `json:"hostname"`
		Platform string        `json:"platform"`
		PID      int           `json:"pid"`
		Exports  []link.Export `json:"exports"`
		Fence    fence.Means   `json:"fence"`
	}{name, l.Host, l.Facts.Platform, l.PID, append([]link.Export{}, l.Exports...), l.Fence})
}
