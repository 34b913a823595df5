package main

import (
	"testing"

	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
)

func TestMain(m *testing.M) { sandbox.Main(m) }

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Test(t, conformance.Subject{Program: sandbox.Extra(t, "grok"), Adapter: plugintest.Build(t, ".")})
}
