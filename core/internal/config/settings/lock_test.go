package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func lockOf(t *testing.T, text string) (Lock, error) {
	t.Helper()
	workspace := t.TempDir()
	if err := os.Mkdir(filepath.Join(workspace, ".hmz"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(workspace, ".hmz", "plugins.lock"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadLock(workspace)
}

var cleanLock = "version: 1\nadapters:\n  tool:\n    version: 1.10\n    sha256:\n      linux-amd64: " + strings.Repeat("0a", 32) + "\n    cli: '>=2.10, <3'\n"

func TestLockAsPeopleSaveIt(t *testing.T) {
	want, err := lockOf(t, cleanLock)
	if pin := want.Pins["tool"]; err != nil || pin.Version != "1.10" || !pin.CLI.Holds("2.10.1") || pin.CLI.Holds("2.9.0") {
		t.Fatalf("got %+v, %v", want, err)
	}
	if err := want.Save(); err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(want.Path)
	for _, text := range []string{string(saved), "\ufeff" + strings.ReplaceAll(cleanLock, "\n", "\r\n\r\n"), strings.ReplaceAll(cleanLock, "0a", "0A")} {
		if got, err := lockOf(t, text); err != nil || !reflect.DeepEqual(got.Pins, want.Pins) {
			t.Errorf("%q gave %+v, %v", text, got.Pins, err)
		}
	}
}

func TestLockFaultsNameTheLine(t *testing.T) {
	for _, row := range [][3]string{
		{"version: 1\n", "version: 2\n", ":1: this hmz reads version 1"},
		{"adapters", "adaptors", `:2: unknown key "adaptors"`},
		{"tool", "Tool", ":3: \"Tool\" cannot name"},
		{"    version: 1.10\n", "", ":3: tool needs a version"},
		{"0a0a\n", "\n", ":6: a SHA-256 is 64"},
		{">=2.10,", "~2.10", ":7: \"~2.10 <3\" is not a range"},
	} {
		if _, err := lockOf(t, strings.Replace(cleanLock, row[0], row[1], 1)); !strings.Contains(fmt.Sprint(err), row[2]) {
			t.Errorf("got %v, want %s", err, row[2])
		}
	}
}
