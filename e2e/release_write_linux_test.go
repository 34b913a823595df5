package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/testmodel"
)

var writeRelease = flag.String("write-release", "", "have TestWriteRelease write testdata/releases/`N`")

// everyField names a manifest that is no adapter's, but sets all that one can.
const everyField = "every-field.json"

// TestWriteRelease uses today's binaries as a person would, and keeps what they store.
func TestWriteRelease(t *testing.T) {
	if *writeRelease == "" {
		t.Skip("runs only with -write-release")
	}
	release := filepath.Join(releasesDir, *writeRelease)
	if _, err := os.Stat(release); err == nil {
		t.Fatalf("%s exists, and a release's folder never changes; give the next number", release)
	}
	s := newReleaseStage(t)
	var held atomic.Bool
	s.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if lastSaid(r) == "cut off" {
			held.Store(true)
			return testmodel.Reply{Gate: make(chan struct{})}
		}
		return testmodel.Reply{Text: "then " + lastSaid(r)}
	})
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/newcomer")))
	s.run("sh", "/mnt/setup.sh")

	want := promise{
		Finished: endingOf(t, s.project.Wait(s.command("hmz", "exec", "--json", "-f", "greet", "first"))).Epic,
		Printed:  map[string]any{},
		Asked:    []string{"made-up-stored-key: cut off", "made-up-secret-key: last"},
		Resumed: object{
			"answers":  []any{"then first", "then left", "then right", "then called", "now cut off", "now last"},
			"colour":   "blue",
			"commands": "before\nbeside\nafter\n",
			"history":  "MODEL<<first>>",
			"note":     "kept",
			"rewound":  "as the agent left it\n",
			"rounds":   7,
		},
	}
	want.Unfinished = s.killWhen(held.Load, "blue\n", "hmz", "exec", "-f", "long", "--human", "wait", "first")
	for _, args := range []string{
		"account list", "secret list", "runtime list", "flowverse list", "flow show greet", "epic list",
		"epic show " + want.Finished, "epic show " + want.Unfinished, "epic log " + want.Finished, "epic log " + want.Unfinished,
	} {
		want.Printed[args] = s.printed(args)
	}

	s.save(release)
	putReleased(t, release, "expected.json", indented(t, want))
	putReleased(t, release, laterScript, released(t, s.dir, laterScript))
	putReleased(t, release, "protocol/adapter.proto", released(t, rig.Checkout(), "sdk/plugin/wire/adapter.proto"))
	for _, adapter := range []string{"scripted", "claude"} {
		putReleased(t, release, "manifests/"+adapter+".json", []byte(s.run(plugin.BinaryPrefix+adapter, "describe")))
	}
	var full plugin.Manifest
	fillEveryField(reflect.ValueOf(&full).Elem())
	full.Capabilities, full.Presets = plugin.Capabilities, []plugin.Manifest{{Name: "x"}}
	putReleased(t, release, "manifests/"+everyField, indented(t, full))
	wantNothingLocal(t, release, s.dir)
}

// killWhen kills a run once ready holds, and returns its epic when its last process has gone.
func (s *releaseStage) killWhen(ready func() bool, input string, argv ...string) string {
	cmd := s.command(argv...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), s.t.Output()
	must(s.t, cmd.Start())
	waitUntil(s.t, "the run has got far enough", ready)
	must(s.t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	var newest struct{ Name, State string }
	waitUntil(s.t, "the run is over", func() bool {
		must(s.t, json.Unmarshal([]byte(s.run("hmz", "epic", "show", "--json")), &newest))
		return newest.State == "unfinished"
	})
	return newest.Name
}

func wantNothingLocal(t *testing.T, release, stage string) {
	t.Helper()
	host, err := os.Hostname()
	must(t, err)
	for path, content := range contents(t, release) {
		for _, local := range []string{stage, rig.Bin(), rig.Checkout(), "@" + host, `"` + host + `"`, os.Getenv("HOME") + "/"} {
			if strings.Contains(content, local) {
				t.Errorf("%s holds %s; do not commit %s", path, local, release)
			}
		}
	}
}

// fillEveryField leaves no field empty, but for a manifest within a manifest.
func fillEveryField(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fillEveryField(field)
		}
	case v.Type() == reflect.TypeFor[[]plugin.Manifest]():
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillEveryField(v.Index(0))
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fillEveryField(key)
		fillEveryField(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillEveryField(v.Elem())
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanFloat():
		v.SetFloat(1.5)
	default:
		v.SetString("x")
	}
}

func indented(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.MarshalIndent(value, "", "\t")
	must(t, err)
	return append(text, '\n')
}
