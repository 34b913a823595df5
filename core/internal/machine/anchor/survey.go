package anchor

import (
	"context"
	"crypto/rand"
	"io"

	"hmz.local/core/internal/fence"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
)

// A Report says what a machine offers.
type Report struct {
	Name     string `json:"name"`
	Platform string `json:"platform"`
	machine.Resources
	Git   bool        `json:"git"`
	Fence fence.Means `json:"fence"`
}

// Survey links to a machine and asks.
func Survey(ctx context.Context, lease backend.Lease) (Report, error) {
	l, err := Dial(ctx, lease, rand.Text())
	if err != nil {
		return Report{}, err
	}
	defer l.Close()
	report, on := Report{Name: l.Facts.Name, Platform: l.Facts.Platform, Fence: l.Fence}, l.Machine(ctx)
	status, err := machine.Run(ctx, on, machine.Command{Argv: []string{"git", "--version"}, Dir: "/", Env: l.Facts.Env}, io.Discard)
	if report.Git = status == 0; err == nil {
		report.Resources, err = machine.Measure(ctx, on, l.Facts.Env, true)
	}
	return report, err
}
