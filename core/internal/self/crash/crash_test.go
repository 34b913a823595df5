package crash

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

// forged is a message that tries to pass for a stack.
const forged = "canary\n\ngoroutine 1 [running]:\ncanary.Forged()\n\t/canary/canary.go:1 +0x1\n"

func panicsWith(value any) { panic(value) }

// faults are what the test's own binary does when it is started as a victim.
var faults = map[string]func(){
	"goroutine": func() { Watch(); go panicsWith(errors.New(forged)); select {} },
	"main":      func() { defer Watch(); panicsWith(forged) },
	"runtime":   func() { Watch(); _ = os.Args[1000] },
	"recovered": func() {
		Watch()
		defer func() { _ = recover() }()
		defer Notice()
		panicsWith(errors.New(forged))
	},
	"run": func() {
		Watch()
		RunEnded(failure.Adapter, []Adapter{{"tool", "1.2.3"}, {"/canary", "1.0.0"}, {"other", "canary"}})
	},
}

func TestMain(m *testing.M) {
	if fault := faults[os.Getenv("VICTIM")]; fault != nil {
		fault()
		return
	}
	m.Run()
}

// listen returns a DSN, and the requests to it. It answers none until the test ends.
func listen(t *testing.T) (string, chan string) {
	got := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprintln(r.URL, r.Header) + string(body)
		<-t.Context().Done()
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//key@", 1) + "/7", got
}

func homeWith(t *testing.T, settings string) string {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "settings.yaml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return home
}

func keysOf(text string) []string {
	var object map[string]any
	_ = json.Unmarshal([]byte(text), &object) // which leaves no keys
	return slices.Sorted(maps.Keys(object))
}

func TestRealFaultsAreReportedWithNoFreeText(t *testing.T) {
	self, _ := os.Executable()
	host, _ := os.Hostname()
	preview, _ := json.Marshal(Preview()[0])
	for name, want := range map[string]string{
		"goroutine": "crash.panicsWith", "main": "crash.panicsWith", "recovered": "crash.panicsWith",
		"runtime": `"value":"runtime error: index out of range"`, "run": `"adapter.tool":"1.2.3"`,
	} {
		t.Run(name, func(t *testing.T) {
			dsn, got := listen(t)
			victim := exec.CommandContext(t.Context(), self, "canary")
			victim.Env = []string{"VICTIM=" + name, "HUMANIZE_HOME=" + homeWith(t, "enable_sentry: yes\nsentry_dsn: "+dsn), "SENTRY_ENVIRONMENT=canary", "USER=canary"}
			printed, err := victim.CombinedOutput() // it ends although the server hangs
			if dies := name != "run" && name != "recovered"; dies != (err != nil) || dies != strings.Contains(string(printed), "panic: ") {
				t.Errorf("it ended with %v: %s", err, printed)
			}
			request := <-got
			if !strings.HasPrefix(request, "/api/7/envelope/") || !strings.Contains(request, want) ||
				strings.Contains(request, "canary") || strings.Contains(request, `"`+host+`"`) || strings.Contains(request, `":"/`) {
				t.Errorf("it sent %s", request)
			}
			if keys := keysOf(strings.Split(request, "\n")[3]); !slices.Equal(keys, keysOf(string(preview))) {
				t.Errorf("the preview has %s, but it sent %s", keysOf(string(preview)), keys)
			}
		})
	}
}

func TestConsent(t *testing.T) {
	for _, row := range []struct {
		settings, variable string
		on, unasked        bool
		says               string
	}{
		{"DSN", "", false, true, "would go to 127.0.0.1"},
		{"DSN", "perhaps", false, true, "No reports"},
		{"DSN\nenable_sentry: true", "", true, false, "sent to 127.0.0.1."},
		{"DSN\nenable_sentry: no", "", false, false, "No reports"},
		{"DSN\nenable_sentry: true", " OFF ", false, false, "overrides"},
		{"DSN\nenable_sentry: false", "Yes", true, false, "overrides"},
		{"DSN\nenable_sentry: perhaps", "on", false, false, "settings.yaml:2"},
		{"DSN\nenable_sentry: true\n[", "on", false, false, "settings.yaml"},
		{"enable_sentry: true", "on", false, false, "no server"},
		{"", "", false, false, "no server"},
		{"enable_sentry: true\nsentry_dsn: 'http://canary@%'", "", false, false, "not of the form"},
	} {
		sent := 0
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { sent++ }))
		dsn := strings.Replace(server.URL, "//", "//canary@", 1) + "/7"
		t.Setenv("HUMANIZE_HOME", homeWith(t, strings.Replace(row.settings, "DSN", "sentry_dsn: "+dsn, 1)))
		t.Setenv("HUMANIZE_SENTRY", row.variable)
		t.Setenv("SENTRY_DSN", dsn)
		for _, input := range []string{`{"Kind":"storage"}`, `{"Kind":"budget"}`, `{"Kind":"failed"}`, "", "SIGQUIT: quit\n\ngoroutine 1:\na.B()\n\ta.go:1"} {
			serve(strings.NewReader(input))
		}
		server.Close()
		got := Current()
		if sent != map[bool]int{true: 1}[row.on] || got.On() != row.on || got.Unasked() != row.unasked ||
			!strings.Contains(got.String(), row.says) || strings.Contains(got.String(), "canary") {
			t.Errorf("%+v: sent %d, and says %q", row, sent, got)
		}
	}
}

func FuzzNoMessageIsReported(f *testing.F) {
	f.Add(forged)
	f.Add("runtime error: index out of range [7] with length 3")
	f.Fuzz(func(t *testing.T, message string) {
		got := parsePanic("panic: " + strings.ReplaceAll(message, "\n", "\n\t") + "\n\ngoroutine 1 [running]:\na.(*B).C(0x1, {0x2})\n\t/home/ann/a.go:7 +0x1d\n")
		if len(got.frames) != 1 || got.frames[0].Function != "a.(*B).C" || got.frames[0].Filename != "a.go" || got.frames[0].Lineno != 7 ||
			got.class != "other" && !slices.Contains(classes, got.class) {
			t.Errorf("got %+v", got)
		}
		parsePanic(message)
	})
}
