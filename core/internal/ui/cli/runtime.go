package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
)

func (a *app) runtimeCommand() *cli.Command {
	keys := table{}
	for _, name := range settings.Backends() {
		keys.add(name, strings.Join(settings.RuntimeKeys(name), " "))
	}
	return a.group("runtime", "manage runtimes, the saved machines and containers that a flow can work on",
		&cli.Command{
			Name: "list", Usage: "list the saved runtimes",
			UsageText: "hmz runtime list [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(0, 0, a.runtimeList),
		},
		&cli.Command{
			Name: "add", Usage: "save a runtime",
			UsageText:   "hmz runtime add BACKEND NAME [KEY=VALUE...]",
			Description: "For a list, repeat the key. For a mapping, write KEY.NAME=VALUE. The keys are:\n\n" + keys.String(),
			Action:      a.action(1, math.MaxInt, a.runtimeAdd),
		},
		&cli.Command{
			Name: "update", Usage: "change the keys that are named, and leave the rest",
			UsageText:   "hmz runtime update BACKEND@NAME KEY=VALUE...",
			Description: "KEY= removes a key, and KEY.NAME= one name of a mapping.",
			Action:      a.action(2, math.MaxInt, a.runtimeUpdate),
		},
		&cli.Command{
			Name: "import", Usage: "save the hosts of your ssh config, or only those named",
			UsageText: "hmz runtime import [HOST...] [--config FILE]",
			Flags:     []cli.Flag{&cli.StringFlag{Name: "config", Usage: "read `FILE` and not ~/.ssh/config"}},
			Action:    a.action(0, math.MaxInt, a.runtimeImport),
		},
		&cli.Command{
			Name: "check", Usage: "connect to a runtime, and say what its machine offers",
			UsageText: "hmz runtime check BACKEND[@NAME] [--json]", Flags: []cli.Flag{jsonFlag()},
			Action: a.action(1, 2, interruptible(a.runtimeCheck)),
		},
		&cli.Command{
			Name: "remove", Usage: "delete a saved runtime, unless another refers to it",
			UsageText: "hmz runtime remove BACKEND@NAME",
			Action:    a.action(1, 2, a.runtimeRemove),
		})
}

// runtimeArgs reads BACKEND@NAME, BACKEND NAME or BACKEND, and returns what follows.
func runtimeArgs(c *cli.Context) (kind, name string, rest []string) {
	kind, name, joined := strings.Cut(c.Args().First(), "@")
	rest = c.Args().Tail()
	if !joined && len(rest) > 0 && !strings.Contains(rest[0], "=") {
		name, rest = rest[0], rest[1:]
	}
	return kind, name, rest
}

func runtimeLimits(v settings.RuntimeView) string {
	var limits []string
	add := func(set bool, format string, value any) {
		if set {
			limits = append(limits, fmt.Sprintf(format, value))
		}
	}
	add(v.CPUs > 0, "cpus=%g", v.CPUs)
	add(v.Memory > 0, "memory=%s", bytesize.Format(v.Memory))
	add(len(v.GPUs) > 0, "gpus=%s", strings.Join(v.GPUs, ","))
	add(v.Max > 0, "max=%d", v.Max)
	return strings.Join(limits, " ")
}

func (a *app) runtimeList(c *cli.Context) error {
	user, err := settings.Load()
	if err != nil {
		return refused(err)
	}
	views := each(user.Runtimes, settings.Runtime.View)
	if len(views) == 0 && !c.Bool("json") {
		a.tell("No runtimes. Save one with `hmz runtime add BACKEND NAME`, or your ssh hosts with `hmz runtime import`.")
		return nil
	}
	rows := table{{"RUNTIME", "WHERE", "WORKDIR", "LIMITS", "FALLBACK"}}
	for _, v := range views {
		rows.add(v.Backend+"@"+v.Name, v.Where, cmp.Or(v.Workdir, "-"), cmp.Or(runtimeLimits(v), "-"), cmp.Or(strings.Join(v.Fallback, ","), "-"))
	}
	return a.printList(c, views, rows)
}

func (a *app) runtimeAdd(c *cli.Context) error {
	kind, name, pairs := runtimeArgs(c)
	if name == "" {
		return misused("name the backend and then the runtime")
	}
	if err := settings.AddRuntime(kind, name, pairs); err != nil {
		return refused(err)
	}
	a.tell("Saved %s@%s. Try it with `hmz runtime check %[1]s@%[2]s`.", kind, name)
	return nil
}

func (a *app) runtimeUpdate(c *cli.Context) error {
	kind, name, pairs := runtimeArgs(c)
	if name == "" || len(pairs) == 0 {
		return misused("name the runtime, and say what to change")
	}
	if err := settings.EditRuntime(kind, name, pairs); err != nil {
		return refused(err)
	}
	a.tell("Updated %s@%s.", kind, name)
	return nil
}

func (a *app) runtimeImport(c *cli.Context) (err error) {
	config := c.String("config")
	if config != "" {
		if config, err = filepath.Abs(config); err != nil {
			return err
		}
	}
	hosts, err := backend.ConfigHosts(config)
	if err != nil {
		return refused(fmt.Errorf("%w; name a config with --config, or save a host with `hmz runtime add ssh NAME host=HOST`", err))
	}
	for _, named := range c.Args().Slice() {
		if !slices.Contains(hosts, named) {
			return refused(fmt.Errorf("the config has no Host %.80q; %s", named, cmp.Or(suggest.Hint(named, hosts), "it names none")))
		}
	}
	if c.NArg() > 0 {
		hosts = c.Args().Slice()
	}
	hosts = slices.DeleteFunc(hosts, func(host string) bool {
		if !paths.IsName(host) {
			a.tell("Skipped %.80q, which cannot name a runtime.", host)
		}
		return !paths.IsName(host)
	})
	added, err := backend.ImportHosts(hosts, config)
	if err != nil {
		return refused(err)
	}
	if len(added) == 0 {
		a.tell("There is no new host to save.")
	} else {
		a.tell("Saved ssh@%s.", strings.Join(added, ", ssh@"))
	}
	return nil
}

func (a *app) runtimeRemove(c *cli.Context) error {
	kind, name, rest := runtimeArgs(c)
	if name == "" || len(rest) > 0 {
		return misused("name one runtime, as BACKEND@NAME")
	}
	if err := settings.RemoveRuntime(kind, name); err != nil {
		return refused(err)
	}
	a.tell("Removed %s@%s.", kind, name)
	return nil
}

func (a *app) runtimeCheck(c *cli.Context) error {
	kind, name, rest := runtimeArgs(c)
	if len(rest) > 0 {
		return misused("name one runtime, as BACKEND@NAME")
	}
	user, err := settings.Load()
	if err != nil {
		return refused(err)
	}
	rt, err := user.Runtime(kind, name)
	if err != nil {
		return refused(err)
	}
	if _, err := user.FallbacksOf(rt); err != nil {
		return refused(err)
	}

	var report link.Report
	lease, err := backend.Acquire(c.Context, user, rt, backend.Want{Role: "check", Workdir: rt.Workdir, Tell: func(text string) { a.tell("%s", text) }})
	if err == nil {
		report, err = link.Survey(c.Context, lease)
		err = errors.Join(err, lease.Release(context.WithoutCancel(c.Context)))
	}
	if err := cmp.Or(context.Cause(c.Context), err); err != nil {
		return err
	}
	var rows table
	rows.field("machine", report.Name)
	rows.field("platform", report.Platform)
	rows.field("cpus", strconv.Itoa(report.CPUs))
	rows.field("memory", bytesize.Format(report.Memory))
	rows.field("gpus", strconv.Itoa(report.GPUs))
	rows.field("git", yesNo(report.Git))
	rows.field("fence", cmp.Or(namesOfTrue(map[string]bool{
		"namespaces": report.Fence.Namespaces, "landlock": report.Fence.Landlock > 0, "seccomp": report.Fence.Seccomp, "seatbelt": report.Fence.Seatbelt,
	}), "none"))
	rows.field("fix", report.Fence.Fix)
	return a.printList(c, report, rows)
}
