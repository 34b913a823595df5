// Package pitest checks, on a real CLI of pi's family, what the conformance suite does not.
package pitest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A User has the CLI, a home for it and a project, and the scripted model as an endpoint.
type User struct {
	*testing.T
	plugintest.Config
	Model *testmodel.Server
}

// NewUser returns a user of program, and of the adapter in the test's own package.
func NewUser(t *testing.T, program string) *User {
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	spec := plugin.Spec{
		Home: sandbox.TempDir(t), Workdir: sandbox.TempDir(t), Model: "mock-1", Endpoint: plugin.Endpoint{URL: model.URL, Token: "made-up"},
	}
	env := append(sandbox.Env(t), "PI_CODING_AGENT_DIR="+spec.Home)
	return &User{t, plugintest.Config{Adapter: plugintest.Build(t, "."), Program: program, Spec: spec, Env: env}, model}
}

// Test plays every scene. The CLI has manifest, and reads its providers from the file models in its home.
func (u *User) Test(manifest plugin.Manifest, models string) {
	for name, scene := range map[string]func(*User){
		"conversation": func(u *User) { u.converse(manifest, models) }, "server": (*User).useServer, "signed out": (*User).signOut,
	} {
		u.Run(name, func(t *testing.T) { scene(&User{t, u.Config, u.Model}) })
	}
}

// Turn takes one turn, with a deadline.
func (u *User) Turn(session *plugintest.Session, prompt string) plugintest.Result {
	ctx, cancel := context.WithTimeout(u.Context(), time.Minute)
	defer cancel()
	return session.Turn(ctx, plugin.Turn{Prompt: prompt})
}

// Emitted reports whether a turn has an event of that kind, from the main agent or else from a sub-agent.
func Emitted(got plugintest.Result, kind plugin.EventKind, subagent bool) bool {
	return slices.ContainsFunc(got.Events, func(e plugin.Event) bool { return e.Kind == kind && (e.Whose != "") == subagent })
}

func (u *User) lastRequest() testmodel.Request {
	requests := u.Model.Requests()
	if len(requests) == 0 {
		u.Fatal("the model got no request")
	}
	return requests[len(requests)-1]
}

func (u *User) awaitFile(name string) {
	for range 600 {
		if _, err := os.Stat(filepath.Join(u.Spec.Workdir, name)); err == nil {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	u.Errorf("%s never came", name)
}

// converse has the user's own provider offer a model of the same name as the endpoint's.
func (u *User) converse(manifest plugin.Manifest, models string) {
	u.Spec.Home = sandbox.TempDir(u)
	u.Env = append(slices.Clone(u.Env), "PI_CODING_AGENT_DIR="+u.Spec.Home)
	u.Spec.Model, u.Spec.Effort = "maker/mock:8b", "high"
	file := filepath.Join(u.Spec.Home, models)
	own := `{"providers": {"maker": {"baseUrl": "` + u.Model.URL + `/v1", "api": "openai-completions", "apiKey": "own", "models": [{"id": "mock:8b"}]}}}`
	if err := os.WriteFile(file, []byte(own), 0o600); err != nil {
		u.Fatal(err)
	}
	names, err := client.Models(u.Context(), manifest.Catalog, u.Env, u.Program)
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "mock:8b") }) {
		u.Errorf("the CLI lists %q, %v; want the user's model", names, err)
	}

	session := plugintest.Open(u, u.Config)
	if got := u.Turn(session, "/compact SAY<<no command>>"); got.Answer.Text != "no command" {
		u.Fatalf("a prompt with a slash: %+v", got)
	}
	if r := u.lastRequest(); r.Key != "made-up" || r.Model != u.Spec.Model || !strings.Contains(string(r.Body), `"reasoning_effort":"high"`) {
		u.Errorf("the request has the key %q and the model %q, or lacks the effort", r.Key, r.Model)
	}
	if now, _ := os.ReadFile(file); string(now) != own {
		u.Errorf("%s became %q", models, now)
	}
	u.retry(session)
	u.strandSteer(session)

	u.Spec.Resume, u.Spec.Workdir = session.ID(), sandbox.TempDir(u)
	if got := u.Turn(plugintest.Open(u, u.Config), "SAY<<elsewhere>>"); failure.KindOf(got.Err) != failure.Unsupported {
		u.Errorf("a resume in another folder: %+v", got)
	}
	u.Spec.Fork = true
	if got := u.Turn(plugintest.Open(u, u.Config), "RUN<<pwd>>"); !strings.Contains(got.Answer.Text, u.Spec.Workdir) {
		u.Errorf("a fork in another folder: %+v", got)
	}
}

func (u *User) retry(session *plugintest.Session) {
	var failed atomic.Bool
	u.Model.SetScript(func(testmodel.Request) testmodel.Reply {
		if !failed.Swap(true) {
			return testmodel.Reply{Status: http.StatusTooManyRequests, Text: "rate limit"}
		}
		return testmodel.Reply{Text: "at last"}
	})
	defer u.Model.SetScript(testmodel.Obey)
	if got := u.Turn(session, "try"); got.Answer.Text != "at last" {
		u.Errorf("a throttled turn: %+v", got)
	}
}

// strandSteer interrupts a turn whose agent has yet to hear a steer.
func (u *User) strandSteer(session *plugintest.Session) {
	ctx, interrupt := context.WithCancel(u.Context())
	ended := make(chan plugintest.Result)
	go func() { ended <- session.Turn(ctx, plugin.Turn{Prompt: "RUN<<touch busy; sleep 60>>"}) }()
	u.awaitFile("busy")
	if err := session.Steer(ctx, "unheard"); err != nil {
		u.Error(err)
	}
	interrupt()
	// The words are either heard in that turn, or go with the process.
	if got := <-ended; got.Err == nil || !Emitted(got, plugin.Took, false) && session.Usable() {
		u.Errorf("an interrupted turn: %+v", got)
	}
}

// useServer goes past the gateway, to a model that the CLI's catalogue has.
func (u *User) useServer() {
	u.Spec.Model, u.Spec.Endpoint, u.Spec.Variables = "claude-sonnet-5", plugin.Endpoint{}, []string{"PI_SERVER_URL"}
	u.Env = append(slices.Clone(u.Env), "PI_SERVER_URL="+u.Model.URL, "PI_SERVER_KEY=direct", "PI_SERVER_API=anthropic-messages")
	const size = 1200 << 10       // more than fits one of omp's lines
	noise := make([]byte, size/2) // omp would take repeats for a model in a loop
	rand.Read(noise)
	long := hex.EncodeToString(noise)
	u.Model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: long} })
	defer u.Model.SetScript(testmodel.Obey)
	if got := u.Turn(plugintest.Open(u, u.Config), "go on"); got.Answer.Text != long {
		u.Fatalf("the answer has %d bytes, want %d: %v", len(got.Answer.Text), size, got.Err)
	}
	if r := u.lastRequest(); r.Key != "direct" || strings.Contains(string(r.Body), `"max_tokens":16384`) {
		u.Errorf("the request has the key %q, or the limit of an unknown model", r.Key)
	}
}

func (u *User) signOut() {
	u.Spec.Model = ""
	if got := u.Turn(plugintest.Open(u, u.Config), "hello"); failure.KindOf(got.Err) != failure.Unsupported {
		u.Errorf("an endpoint with no model: %+v", got)
	}
	u.Spec.Endpoint = plugin.Endpoint{}
	if got := u.Turn(plugintest.Open(u, u.Config), "hello"); failure.KindOf(got.Err) != failure.Refused {
		u.Errorf("with no key: %+v", got)
	}
}
