// Package pitest checks, on a real CLI of pi's family, what the conformance suite does not.
package pitest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"hmz.local/sdk/plugin"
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
