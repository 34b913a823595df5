package sandbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestOnlyLoopbackIsUp(t *testing.T) {
	if errNotIsolated != nil && os.Getenv("CI") != "true" {
		t.Skip(errNotIsolated)
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	var up []string
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 {
			up = append(up, each.Name)
		}
	}
	if errNotIsolated != nil || !slices.Equal(up, []string{"lo"}) {
		t.Fatalf("interfaces that are up: %v, refusal: %v; want lo alone", up, errNotIsolated)
	}
}

func TestEnvHoldsNothingOfTheCaller(t *testing.T) {
	var names []string
	for _, entry := range Env(t) {
		name, value, _ := strings.Cut(entry, "=")
		names = append(names, name)
		if files, err := os.ReadDir(value); name != "PATH" && value != "off" && (err != nil || len(files) > 0) {
			t.Errorf("%s is not an empty folder: %v, %v", entry, files, err)
		}
	}
	if want := []string{"PATH", "HOME", "TMPDIR", "HUMANIZE_PRICES", "HUMANIZE_FLOWVERSE"}; !slices.Equal(names, want) {
		t.Errorf("variables are %v, want %v", names, want)
	}
}

// A witness notes how Program ends a test.
type witness struct {
	testing.TB
	outcome string
}

func (w *witness) Skipf(string, ...any)  { w.outcome = "skip"; runtime.Goexit() }
func (w *witness) Fatalf(string, ...any) { w.outcome = "fail"; runtime.Goexit() }

func TestProgram(t *testing.T) {
	refusal, bin := errNotIsolated, toolsBin
	t.Cleanup(func() { errNotIsolated, toolsBin = refusal, bin })
	toolsBin = t.TempDir()
	installed := filepath.Join(toolsBin, "installed")
	if err := os.WriteFile(installed, nil, 0o755); err != nil {
		t.Fatal(err)
	}

	for _, test := range []struct {
		name, ci string
		refusal  error
		want     string
	}{
		{"installed", "true", nil, installed},
		{"absent", "", nil, "skip"},
		{"absent", "true", nil, "fail"},
		{"installed", "", errors.ErrUnsupported, "skip"},
		{"installed", "true", errors.ErrUnsupported, "fail"},
	} {
		t.Setenv("CI", test.ci)
		errNotIsolated = test.refusal
		seen, done := &witness{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			seen.outcome = Program(seen, test.name)
		}()
		<-done
		if seen.outcome != test.want {
			t.Errorf("%+v: got %s", test, seen.outcome)
		}
	}
}
