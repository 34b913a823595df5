package main

import (
	"os"
	"testing"

	"hmz.local/sdk/plugin/runner/conformance"
)

// asRunner makes the test binary act as the runner.
const asRunner = "HMZ_TEST_AS_RUNNER"

func TestMain(m *testing.M) {
	if os.Getenv(asRunner) != "" {
		main()
	}
	os.Exit(m.Run())
}

const header = "export const meta = {name: 'sample', description: 'A sample.'};\n"

func TestConformance(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	conformance.Run(t, conformance.Suite{
		Program: program,
		Env:     []string{asRunner + "=1"},
		Echo:    header + "return await agent(args)",
		Both:    header + "return await parallel([() => agent('one'), () => agent('two')])",
		Throws:  header + "throw new Error('boom')",
		Broken:  header + "return (",
	})
}
