package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"hmz.local/sdk/plugin/host/client"
)

func TestOutputReplacesOnlyItsOwnFileAndOnlyOnSuccess(t *testing.T) {
	files := &client.Files{Home: filepath.Join(t.TempDir(), "a home"), Sessions: []string{"exports/{id}"}}
	files.Own("this-one")
	for _, name := range []string{"auth.json", "exports/an-other/all", "exports/this-one/../../auth.json", "/exports/this-one/all"} {
		if _, err := files.Redirect([]string{"true"}, name); err == nil {
			t.Errorf("%s may take the output", name)
		}
	}
	for _, run := range []struct {
		script string
		status int
	}{{"printf old", 0}, {"printf whole", 0}, {"printf half; exit 3", 3}} {
		argv, err := files.Redirect([]string{"sh", "-c", run.script}, "exports/this-one/all")
		if err != nil {
			t.Fatal(err)
		}
		command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		if said, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != run.status || len(said) > 0 {
			t.Errorf("%s: %v, and it said %q", run.script, command.ProcessState, said)
		}
	}
	left, _ := os.ReadDir(filepath.Join(files.Home, "exports/this-one"))
	if got, err := files.ReadLog("exports/this-one/all", 0); string(got) != "whole" || len(left) != 1 {
		t.Errorf("got %q, %v, and the files %v", got, err, left)
	}
}
