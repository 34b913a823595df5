package main

import (
	"context"
	"testing"

	"hmz.local/sdk/plugin"
)

// A scratchless host names each file and writes none.
type scratchless struct{ plugin.Host }

func (scratchless) WriteScratch(_ context.Context, name string, _ []byte) (string, error) {
	return "/scratch/" + name, nil
}

func TestItsOwnSandboxIsOff(t *testing.T) {
	start, err := command(t.Context(), scratchless{}, plugin.Spec{})
	if err != nil || start.Env["DSH_PERMISSION_MODE"] != "danger-full-access" {
		t.Errorf("got the variables %v, and %v", start.Env, err)
	}
}
