package main

import (
	"testing"

	"hmz.local/sdk/plugin/hmztest/pitest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestRealPi(t *testing.T) {
	t.Parallel()
	pitest.NewUser(t, sandbox.Program(t, "pi")).Test(manifest, "models.json")
}
