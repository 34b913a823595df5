package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/run/standalone"
)

// tracedFlags made sense where a tracer caught each of the agent's system calls.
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

// anchorRequest reads the flags. dir is that of a target local:DIR.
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
	if r.Chdir = cmp.Or(c.String("chdir"), "."); filepath.IsAbs(r.Chdir) {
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
		if all = append(all, standalone.Pair{Left: left, Right: right}); left == "" || !sound(all[len(all)-1]) {
			return nil, misused("--%s takes %s", flag, form)
		}
	}
	return all, nil
}

func parseLevels(text string) (*grant.Grant, error) {
	var levels grant.Grant
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := cmp.Or(json.Unmarshal([]byte(text), new(any)), decoder.Decode(&levels)); err != nil {
		return nil, fmt.Errorf(`--fence: %w; write levels, such as {"local": "all", "user": "tools", "system": "read", "online": "all"}`, err)
	}
	levels, err := grant.Complete(levels)
	if err != nil {
		return nil, fmt.Errorf("--fence: %w", err)
	}
	return &levels, nil
}
