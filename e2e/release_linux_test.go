package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/testmodel"
)

const releasesDir = "testdata/releases"

// laterScript is a file of a release's folder. It uses what expected.json does not cover, and must succeed.
const laterScript = "later.sh"

// A promise is a release's expected.json: what later ones must make of its home.
type promise struct {
	Finished   string         `json:"finished"`
	Unfinished string         `json:"unfinished"`
	Printed    map[string]any `json:"printed"` // by hmz's arguments, less --json
	Resumed    any            `json:"resumed"` // the value of the unfinished run
	// Asked is all that the model hears during the resume, as "key: prompt".
	Asked []string `json:"asked"`
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Helper()
	releases, _ := filepath.Glob(releasesDir + "/[0-9]*")
	if len(releases) == 0 {
		t.Fatalf("%s holds no release", releasesDir)
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) { test(t, release) })
	}
}

func TestReleasedHomesOpenAndResume(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		s, want := newReleaseStage(t), decode[promise](t, string(released(t, release, "expected.json")))
		s.restore(release)
		epics := filepath.Join(s.dir, "home/.hmz/epics")
		before := contents(t, epics)

		for args, old := range want.Printed {
			if strings.HasPrefix(args, "flow show") { // a flow that names no level gets today's default
				text, _ := json.Marshal(old)
				old = decode[any](t, strings.ReplaceAll(string(text), `"user":"read"`, `"user":"tools"`))
			}
			if args == "flowverse list" { // a later release ships more flows
				delete(old.([]any)[0].([]any)[2].(object), "flows")
			}
			if lost := lostFrom(old, s.printed(args)); lost != "" {
				t.Errorf("hmz %s --json: %s", args, lost)
			}
		}
		s.checkPins()
		for _, epic := range []string{want.Finished, want.Unfinished} {
			s.checkEpic(epic)
		}

		s.model.SetScript(func(r testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: "now " + lastSaid(r)} })
		ended := endingOf(t, s.project.Wait(s.command("hmz", "exec", "--json", "--resume="+want.Unfinished)))
		if ended.How != "done" || !reflect.DeepEqual(ended.Value, want.Resumed) {
			t.Errorf("the resume ended %+v\nwant the value %v", ended, want.Resumed)
		}
		var asked []string
		for _, r := range s.model.Requests() {
			asked = append(asked, r.Key+": "+lastSaid(r))
		}
		if !slices.Equal(asked, want.Asked) {
			t.Errorf("the model was asked %q, want only %q", asked, want.Asked)
		}
		after := contents(t, epics)
		for path, content := range before {
			if now, kept := after[path]; !kept || now != content {
				t.Errorf("%s was changed", path)
			}
		}
		if filepath.Base(release) != "1" {
			s.run("sh", "-c", string(released(t, release, laterScript)))
		}
	})
}

func lastSaid(r testmodel.Request) string { return r.History[len(r.History)-1].Text }

// printed returns the JSON values that a command prints. The model's own port would vary.
func (s *releaseStage) printed(args string) (values []any) {
	output := s.run(strings.Fields("env MODEL_URL=http://127.0.0.1:1 hmz " + args + " --json")...)
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var value any
		must(s.t, decoder.Decode(&value))
		values = append(values, value)
	}
	return values
}

// checkPins expects a fit only on the platform that wrote the lock file.
func (s *releaseStage) checkPins() {
	platform := runtime.GOOS + "-" + runtime.GOARCH
	pinned := strings.Contains(s.run("cat", ".hmz/plugins.lock"), platform)
	if got := s.project.Wait(s.command("hmz", "plugin", "verify")); (got.Code == 0) != pinned || !pinned && !strings.Contains(got.Stderr, platform) {
		s.t.Errorf("plugin verify on %s: %+v", platform, got)
	}
}

// checkEpic seeks the first turn, which every epic of a release has, in its trace and its export.
func (s *releaseStage) checkEpic(epic string) {
	s.t.Helper()
	trace := s.run("cat", strings.TrimSpace(s.run("hmz", "epic", "trace", epic)))
	if !json.Valid([]byte(trace)) || !strings.Contains(trace, "then first") {
		s.t.Errorf("the trace of %s lacks its first turn:\n%s", epic, trace)
	}
	archive := strings.TrimSpace(s.run("hmz", "epic", "export", epic))
	s.run("env", "HUMANIZE_HOME=/mnt/elsewhere", "hmz", "epic", "import", archive)
	if log := s.run("env", "HUMANIZE_HOME=/mnt/elsewhere", "hmz", "epic", "log", epic); !strings.Contains(log, "then first") {
		s.t.Errorf("exported and imported, %s lacks its first turn:\n%s", epic, log)
	}
}

// lostFrom says what of one JSON value another lacks, or returns "". Objects may gain keys.
func lostFrom(old, now any) string {
	switch old := old.(type) {
	case object:
		now, _ := now.(object)
		for _, key := range slices.Sorted(maps.Keys(old)) {
			if value, kept := now[key]; !kept {
				return "." + key + " is gone"
			} else if lost := lostFrom(old[key], value); lost != "" {
				return "." + key + lost
			}
		}
	case []any:
		now, isList := now.([]any)
		if !isList || len(now) != len(old) {
			return fmt.Sprintf(" had %d items and has %d", len(old), len(now))
		}
		for i := range old {
			if lost := lostFrom(old[i], now[i]); lost != "" {
				return fmt.Sprintf("[%d]%s", i, lost)
			}
		}
	default:
		if old != now {
			return fmt.Sprintf(" was %#v and is %#v", old, now)
		}
	}
	return ""
}

// The manifest is JSON, so scripts/breaking.sh cannot guard it.
func TestReleasedManifestsAreRead(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release string) {
		files, err := os.ReadDir(filepath.Join(release, "manifests"))
		must(t, err)
		for _, file := range files {
			text := released(t, release, "manifests/"+file.Name())
			if _, err := client.ParseManifest(text); err != nil && file.Name() != everyField {
				t.Errorf("%s is refused: %v", file.Name(), err)
			}
			manifest := decode[plugin.Manifest](t, string(text))
			manifest.Capabilities = slices.DeleteFunc(manifest.Capabilities, func(c plugin.Capability) bool { return !slices.Contains(plugin.Capabilities, c) })
			if lost := lostFrom(decode[any](t, string(text)), decode[any](t, string(indented(t, manifest)))); lost != "" {
				t.Errorf("%s: %s", file.Name(), lost)
			}
		}
	})
}
