package conformance

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"hmz.local/sdk/plugin/host/client"
)

// These placeholders stand for the scripted model's address and key in a [Subject]'s Args and Env.
const (
	URLPlaceholder   = "{url}" // with no path: the API is under {url}/v1
	TokenPlaceholder = "{token}"
)

// A Subject is an adapter and its CLI.
type Subject struct {
	Adapter string // the adapter's binary
	Program string // the CLI
	// Name is that of an added CLI, and Args is the rest of its command.
	Name string
	Args []string
	// Preset says that Name is one of the manifest's Presets.
	Preset bool
	// Env adds to the CLI's environment, which is otherwise this process's PATH,
	// a fresh HOME and TMPDIR, and a proxy that lets nothing through.
	Env []string
	// Start, if set, runs the CLI in place of a plain child process.
	Start func(argv []string, dir string, env []string) (client.Process, error)
}

// An Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// A Result says how one check ended.
type Result struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"` // why it failed or was skipped
	Seconds float64 `json:"seconds"`
}

// Run returns a result for every check, always in the same order. An error
// means that the suite could not run, or that ctx ended.
func Run(ctx context.Context, subject Subject) ([]Result, error) {
	printed, err := client.Describe(ctx, subject.Adapter)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject.Adapter, err)
	}
	manifest, err := client.ParseManifest(printed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", subject.Adapter, err)
	}
	if subject.Preset {
		var found bool
		manifest, found = manifest.Preset(subject.Name)
		if !found {
			return nil, fmt.Errorf("%s has no preset named %q", subject.Adapter, subject.Name)
		}
	}
	subject.Args = slices.Concat(manifest.Args, subject.Args)
	lanes := suite()
	stages := make([]*stage, len(lanes))
	for i := range lanes {
		if stages[i], err = newStage(subject, manifest); err != nil {
			return nil, err
		}
		defer stages[i].close()
	}
	results := make([][]Result, len(lanes))
	var all sync.WaitGroup
	for i, lane := range lanes {
		all.Go(func() { results[i] = stages[i].play(ctx, lane) })
	}
	all.Wait()
	return slices.Concat(results...), context.Cause(ctx)
}

// T is the part of a [testing.T] that [Test] uses.
type T interface {
	Context() context.Context
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Test runs the suite, and fails t for each check that fails.
func Test(t T, subject Subject) {
	t.Helper()
	results, err := Run(t.Context(), subject)
	if err != nil {
		t.Errorf("conformance: %v", err)
	}
	for _, result := range results {
		report := t.Logf
		if result.Outcome == Failed {
			report = t.Errorf
		}
		report("%-15s %-7s %4.1fs  %s", result.Check, result.Outcome, result.Seconds, result.Detail)
	}
}
