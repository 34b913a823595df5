// Package run forwards to packages plan, execute and stream.
package run

import (
	"context"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/execute"
	"hmz.local/core/internal/run/plan"
)

// Request has moved.
//
//go:fix inline
type Request = plan.Request

// Variables has moved.
//
//go:fix inline
type Variables = plan.Variables

// Resume has moved.
//
//go:fix inline
type Resume = plan.Resume

// Reach has moved.
//
//go:fix inline
type Reach = plan.Reach

// Shown has moved.
//
//go:fix inline
type Shown = plan.Shown

// Spelling has moved.
//
//go:fix inline
type Spelling = plan.Spelling

// MaxTask has moved.
//
//go:fix inline
const MaxTask = plan.MaxTask

// LastCommand has moved.
//
//go:fix inline
const LastCommand = plan.LastCommand

// Reaches has moved.
//
//go:fix inline
func Reaches(ctx context.Context, request plan.Request) ([]plan.Reach, error) {
	return plan.Reaches(ctx, request)
}

// PolicyFor has moved.
//
//go:fix inline
func PolicyFor(ctx context.Context, request plan.Request, role string) (fence.Policy, error) {
	return plan.PolicyFor(ctx, request, role)
}

// Choose has moved.
//
//go:fix inline
func Choose(role decl.Role, sources ...[]spec.Agent) (spec.Agent, bool) {
	return plan.Choose(role, sources...)
}

// Misfits has moved.
//
//go:fix inline
func Misfits(role decl.Role, chosen spec.Agent, listing adapter.Listing) []string {
	return plan.Misfits(role, chosen, listing)
}

// Closing has moved.
//
//go:fix inline
func Closing(epic string, ended event.Event) []byte {
	return stream.Closing(epic, ended)
}

// SaveClosing has moved.
//
//go:fix inline
func SaveClosing(path, epic string, ended event.Event) error {
	return stream.SaveClosing(path, epic, ended)
}

// A Run is a plan with the old methods. go fix cannot inline the three functions below.
type Run struct{ plan *plan.Plan }

// Prepare has become plan.Prepare.
func Prepare(ctx context.Context, request plan.Request) (*Run, error) {
	p, err := plan.Prepare(ctx, request)
	return &Run{p}, err
}

// Epic has become the field Epic of a plan.
func (r *Run) Epic() string { return r.plan.Epic }

// Execute has become execute.Run(ctx, plan).
func (r *Run) Execute(ctx context.Context) event.Event { return execute.Run(ctx, r.plan) }
