package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/fence"
)

// A Report says what a machine offers.
type Report struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	machine.Resources
	Git   bool           `json:"git"`
	Fence fence.Features `json:"fence"`
}

// Survey links to a leased machine, and reports what it offers.
func Survey(ctx context.Context, lease backend.Lease) (Report, error) {
	l, err := Dial(ctx, lease, rand.Text())
	if err != nil {
		return Report{}, err
	}
	defer l.Close()
	on := l.Machine(ctx)
	report := Report{Name: l.Facts.Name, Platform: l.Facts.Platform, Fence: l.Fence}
	dir := cmp.Or(lease.Facts().Workdir, "/")
	if rest, inHome := strings.CutPrefix(dir+"/", "/~/"); inHome {
		dir = path.Join(settings.Environ(l.Facts.Env)["HOME"], rest)
	}
	if folder, err := on.OpenDir(dir); err != nil || folder.Close() != nil {
		return report, fmt.Errorf("%s has no folder %s that you can enter; make it, or save another workdir", report.Name, dir)
	}
	status, err := machine.Run(ctx, on, machine.Command{Argv: []string{"git", "--version"}, Dir: "/", Env: l.Facts.Env}, io.Discard)
	report.Git = status == 0
	if err != nil {
		return report, err
	}
	report.Resources, err = machine.Measure(ctx, on, l.Facts.Env, true)
	return report, err
}
