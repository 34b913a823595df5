package main

import (
	"testing"

	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Test(t, conformance.Subject{Program: sandbox.Extra(t, "mcode"), Adapter: plugintest.Build(t, ".")})
}
