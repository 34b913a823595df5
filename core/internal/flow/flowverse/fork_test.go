package flowverse_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/env/gitrepo/gittest"
	"hmz.local/core/internal/flow/flowtest"
	"hmz.local/core/internal/flow/flowverse"
)

func TestForksOfShippedFlowsPassTheirTests(t *testing.T) {
	gittest.Isolate(t)
	workspace := t.TempDir()
	entries, err := flowverse.List(workspace)
	if err != nil || len(entries) == 0 {
		t.Fatal(entries, err)
	}
	for _, entry := range entries {
		path, err := flowverse.Fork(workspace, entry.Name, "")
		if err != nil {
			t.Fatal(err)
		}
		if f, err := flowverse.Find(workspace, entry.Name); err != nil || f.Path != path {
			t.Fatalf("%s: got %+v, %v", path, f, err)
		}
		files, err := flowverse.Tests(workspace, entry.Name)
		if err != nil {
			t.Fatal(err)
		}
		for result := range flowtest.Run(t.Context(), workspace, files[0], "") {
			if result.Err != nil {
				t.Errorf("%s %s: %v", result.Path, result.Name, result.Err)
			}
		}
	}
	for name, want := range map[string]string{"": "already exists", "../out": "cannot name", "_x": "could not be found"} {
		if _, err := flowverse.Fork(workspace, "@official/chat", name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", name, err, want)
		}
	}
}

func TestAForkLeavesTheUsersHiddenFoldersAlone(t *testing.T) {
	gittest.Isolate(t)
	workspace, long := t.TempDir(), time.Now().Add(-time.Hour)
	backup := filepath.Join(workspace, ".hmz", "flows", ".chat.backup")
	if err := errors.Join(os.MkdirAll(backup, 0o700), os.Chtimes(backup, long, long)); err != nil {
		t.Fatal(err)
	}
	_, forkErr := flowverse.Fork(workspace, "chat", "")
	if _, err := os.Stat(backup); err != nil || forkErr != nil {
		t.Error(err, forkErr)
	}
}
