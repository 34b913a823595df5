package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/grant"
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
	if err := checkAnchorFlags(c); err != nil {
		return refused(err)
	}
	if badLevel != nil {
		return refused(badLevel)
	}
	user, err := settings.Load()
	if err != nil {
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
	request.Target = to.Name
	request.In, request.Out, request.Err = a.In, a.Out, a.Err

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
		Target   string         `json:"target"`
		Hostname string         `json:"hostname"`
		Platform string         `json:"platform"`
		PID      int            `json:"pid"`
		Exports  []link.Export  `json:"exports"`
		Fence    fence.Features `json:"fence"`
	}{name, l.Host, l.Facts.Platform, l.PID, append([]link.Export{}, l.Exports...), l.Fence})
}

// tracedFlags are refused, each with its reason. They would need a tracer that catches the agent's system calls.
var tracedFlags = [][2]string{
	{"local-path", "the agent's file tools find every path outside the workspace on this machine already"},
	{"local-exec", "only shell commands go to the target, each whole; what the agent starts without its shell runs here already"},
	{"redirect", "hmz does not trace the agent, so it cannot rewrite a path; use a symbolic link, or the CLI's own variable"},
	{"net-allow", "the agent's own connections all leave from its machine; to limit them, give --fence online and hosts"},
}

func anchorFlags() []cli.Flag {
	text := func(name, usage string) cli.Flag { return &cli.StringFlag{Name: name, Usage: usage} }
	list := func(name, usage string) cli.Flag {
		return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
	}
	flags := []cli.Flag{
		text("target", "the `MACHINE` where the work is; by default $HUMANIZE_TARGET, or local"),
		text("harness", "the `MACHINE` of an anchored agent, which can only be local; by default $HUMANIZE_HARNESS"),
		text("broker", "the `HOST[:PORT]` for a peer target that names none; by default $HUMANIZE_RENDEZVOUS"),
		tokenFlag(),
		text("workspace", "the `FOLDER` on the target; by default this one's path"),
		text("remote-path", "the same as --workspace `FOLDER`"),
		text("chdir", "start in this `FOLDER` of the workspace"),
		text("shadow", "keep the mirror in this `FOLDER`; by default $HUMANIZE_SHADOW, or one in hmz's home"),
		toggle("force", "take a --shadow that has files and is not this target's mirror"),
		list("private", "keep the variable `NAME` from the target"),
		text("net", "`WHERE` the agent's own connections leave from, which can only be local"),
		toggle("native", "run the agent itself on the target"),
		list("hush", "with --native, unset the variable `NAME`"),
		list("project", "with --native, lend a folder and name its copy in a variable: `NAME=DIR`"),
		list("carry", "with --native, add a folder to the workspace for the time: `DIR=PATH`"),
		text("installs", "with --native, the `LINE` to suggest if the target lacks the agent"),
		text("fence", "confine the agent and its commands to these levels, as `JSON`"),
		toggle("check", "describe the target, and exit"),
		logLevelFlag(),
	}
	for _, traced := range tracedFlags {
		flags = append(flags, &cli.StringFlag{Name: traced[0], Hidden: true})
	}
	return flags
}

// checkAnchorFlags refuses each flag that would have no effect.
func checkAnchorFlags(c *cli.Context) error {
	for _, traced := range tracedFlags {
		if c.IsSet(traced[0]) {
			return fmt.Errorf("--%s is not supported: %s", traced[0], traced[1])
		}
	}
	if harness := cmp.Or(c.String("harness"), takeVariable("HUMANIZE_HARNESS"), "local"); harness != "local" {
		return errors.New("--harness (or HUMANIZE_HARNESS) can only be local: run this command on that machine, use --native, or give a flow's runtime an affinity")
	}
	if c.IsSet("net") && (c.String("net") != "local" || c.Bool("native")) {
		return errors.New("--net can only be local, and not with --native: the agent's own connections leave from the machine that it runs on")
	}
	mode, idle := "without", []string{"hush", "project", "carry", "installs"}
	if c.Bool("native") {
		mode, idle = "with", []string{"shadow", "force"}
	}
	for _, name := range idle {
		if c.IsSet(name) {
			return fmt.Errorf("--%s has no use %s --native", name, mode)
		}
	}
	return nil
}

// anchorRequest turns the flags into a request. dir is the DIR of a target local:DIR, or "".
func anchorRequest(c *cli.Context, dir string) (r standalone.Request, err error) {
	r = standalone.Request{
		Argv: c.Args().Slice(), Private: c.StringSlice("private"), Hush: c.StringSlice("hush"), Installs: c.String("installs"),
		Shadow: cmp.Or(c.String("shadow"), os.Getenv("HUMANIZE_SHADOW")), Force: c.Bool("force"),
	}
	named := []string{dir, c.String("remote-path"), c.String("workspace")}
	if r.Workdir, err = filepath.Abs(cmp.Or(named...)); err != nil {
		return r, err
	}
	for _, other := range named {
		if absolute, _ := filepath.Abs(other); other != "" && absolute != r.Workdir {
			return r, errors.New("--workspace, --remote-path and local:DIR cannot differ: the agent sees the target's own path; to place the mirror, use --shadow")
		}
	}
	r.Chdir = cmp.Or(c.String("chdir"), ".")
	if filepath.IsAbs(r.Chdir) {
		r.Chdir, _ = filepath.Rel(r.Workdir, r.Chdir) // both are absolute
	}
	if !filepath.IsLocal(r.Chdir) {
		return r, fmt.Errorf("--chdir must name a folder within %s", r.Workdir)
	}
	if r.Shadow != "" {
		if r.Shadow, err = filepath.Abs(r.Shadow); err != nil {
			return r, err
		}
	}
	if r.Projects, err = pairs(c, "project", "NAME=DIR, with a folder of this machine", func(p standalone.Pair) bool { return isFolder(p.Right) }); err != nil {
		return r, err
	}
	r.Carries, err = pairs(c, "carry", "DIR=PATH, with a folder of this machine and a relative path within the workspace",
		func(p standalone.Pair) bool { return isFolder(p.Left) && filepath.IsLocal(p.Right) })
	if err == nil && c.IsSet("fence") {
		r.Grant, err = parseLevels(c.String("fence"))
	}
	return r, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func pairs(c *cli.Context, flag, form string, sound func(standalone.Pair) bool) (all []standalone.Pair, err error) {
	for _, text := range c.StringSlice(flag) {
		left, right, _ := strings.Cut(text, "=")
		pair := standalone.Pair{Left: left, Right: right}
		if left == "" || !sound(pair) {
			return nil, misused("--%s takes %s", flag, form)
		}
		all = append(all, pair)
	}
	return all, nil
}

func parseLevels(text string) (*grant.Grant, error) {
	var levels grant.Grant
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := json.Unmarshal([]byte(text), new(any)) // unlike the decoder, this refuses text after the object
	if err == nil {
		err = decoder.Decode(&levels)
	}
	if err != nil {
		return nil, fmt.Errorf(`--fence: %w; write levels, such as {"local": "all", "user": "tools", "system": "read", "online": "all"}`, err)
	}
	levels, err = grant.Complete(levels)
	if err != nil {
		return nil, fmt.Errorf("--fence: %w", err)
	}
	return &levels, nil
}
