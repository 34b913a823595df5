package flowverse_test

import (
	"errors"
	"testing"

	"hmz.local/core/internal/flow/flowtest"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
)

// TestShipped runs the Starlark tests of every shipped flow, and of the starter.
func TestShipped(t *testing.T) {
	workspace := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("HUMANIZE_HOME", "")
	if _, err := flowverse.New(workspace, "starter"); err != nil {
		t.Fatal(err)
	}
	entries, err := flowverse.List(workspace)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		t.Run(entry.Name, func(t *testing.T) {
			_, warnings, errCheck := flowverse.Check(t.Context(), workspace, entry.Name)
			files, errTests := flowverse.Tests(workspace, entry.Name)
			if err := errors.Join(errCheck, errTests); err != nil || len(warnings) > 0 {
				t.Fatal(err, warnings)
			}
			for result := range flowtest.Run(t.Context(), workspace, files[0], "") {
				if fault, ok := errors.AsType[*interp.Error](result.Err); ok {
					t.Errorf("%s: %v\n%s", result.Name, fault, fault.Trace)
				} else if result.Err != nil {
					t.Error(result.Err)
				}
			}
			for _, role := range entry.Flow.Roles {
				if (role.Name == "reviewer" || role.Name == "judge") && role.Grant.Local != "read" {
					t.Errorf("the %s may change what it judges", role.Name)
				}
			}
		})
	}
}
