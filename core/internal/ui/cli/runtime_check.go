package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/link"
)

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
	if err == nil {
		_, err = user.FallbacksOf(rt)
	}
	if err != nil {
		return refused(err)
	}

	var report link.Report
	lease, err := backend.Acquire(c.Context, user, rt, backend.Want{Role: "check", Workdir: rt.Workdir, Tell: func(text string) { a.tell("%s", text) }})
	if err == nil {
		report, err = link.Survey(c.Context, lease)
		err = errors.Join(err, lease.Release(context.WithoutCancel(c.Context)))
	}
	if err = cmp.Or(context.Cause(c.Context), err); err != nil {
		return err
	}
	var rows table
	rows.field("machine", report.Name)
	rows.field("platform", report.Platform)
	rows.field("cpus", strconv.Itoa(report.CPUs))
	rows.field("memory", backend.Size(report.Memory))
	rows.field("gpus", strconv.Itoa(report.GPUs))
	rows.field("git", yesNo(report.Git))
	rows.field("fence", cmp.Or(namesOfTrue(map[string]bool{
		"namespaces": report.Fence.Namespaces, "landlock": report.Fence.Landlock > 0, "seccomp": report.Fence.Seccomp, "seatbelt": report.Fence.Seatbelt,
	}), "none"))
	rows.field("fix", report.Fence.Fix)
	return a.printList(c, report, rows)
}
