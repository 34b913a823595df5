// Command hmz-runner-python runs flows written for hmz.flows, on the user's own Python.
// It carries that package, and becomes the Python process once it has chosen one.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"hmz.local/sdk/plugin/runner"
)

const usage = `usage: hmz-runner-python which        print the Python that would run flows
       hmz-runner-python client DIR   write the package hmz into DIR, for your editor and for hmz.sdk
hmz itself runs the commands manifest, describe FILE and run.`

func main() {
	if err := command(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func command(args []string) error {
	name := ""
	if len(args) > 0 {
		name = args[0]
	}
	switch {
	case name == "manifest" && len(args) == 1:
		return json.NewEncoder(os.Stdout).Encode(manifest())
	case name == "client" && len(args) == 2:
		return writeClient(args[1])
	case name == "which" && len(args) == 1:
		python, err := choosePython()
		if err != nil {
			return err
		}
		_, err = fmt.Println(python)
		return err
	case name == "describe" && len(args) == 2, name == "run" && len(args) == 1:
		python, err := choosePython()
		if err != nil && name == "describe" {
			return json.NewEncoder(os.Stdout).Encode(runner.Description{Error: &runner.Error{Kind: "missing", Message: err.Error()}})
		}
		if err != nil {
			return err
		}
		return becomeClient(python, args)
	}
	return errors.New(usage) //nolint:staticcheck // it is printed as it is
}

// manifest runs outside any fence, so it starts no Python: one on PATH may be the workspace's own.
func manifest() runner.Manifest {
	return runner.Manifest{
		Name:      "python",
		Language:  "Python",
		Version:   "0.1.0",
		Protocol:  runner.Protocol,
		Resume:    runner.Restart,
		Extension: ".py",
		Entry:     "__init__.py",
		Reads:     installations(),
		Variables: []string{pythonVariable, venvVariable, "HUMANIZE_HOME", "PYTHONPATH", "PYENV_ROOT", "PYENV_VERSION"},
	}
}
