// Package acptest stands in for an ACP CLI that cannot be installed. The test
// binary plays it, as its maker describes it, on the scripted model:
//
//	func TestMain(m *testing.M) { acptest.Main(m, acptest.CLI{Words: []string{"acp"}}) }
//
//	func TestConformance(t *testing.T) { conformance.Test(t, acptest.Subject(t, ".")) }
//
// That checks an adapter against a description, so its manifest has no Tested.
package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/conformance"
	"hmz.local/sdk/plugin/jsonrpc"
	"hmz.local/sdk/plugin/plugintest"
	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

const (
	urlVar = "HMZ_STANDIN_URL"
	// SignInVar holds the key of the stand-in's own sign-in. Empty, it is signed out.
	SignInVar = "HMZ_STANDIN_KEY"
)

// A CLI is what sets one agent apart from another.
type CLI struct {
	// Words are the only arguments that its command line may hold.
	Words []string
	// Yolo is the argument without which it asks for permission to run each command.
	Yolo string
	// HTTP is the argument with which it takes MCP servers over HTTP.
	HTTP string
	// File is where under ~ it keeps the conversation {id}.
	File string
	// Resume and Fork say what it offers beside session/load.
	Resume, Fork bool
	// Elsewhere, unless empty, is how it refuses a conversation from another folder.
	Elsewhere string
	// Keys gives, for each method of signing in, the variable that holds the key.
	Keys map[string]string
	// Models and Efforts are the values of its session options, the default first.
	Models, Efforts []string
	// Tools are those that it has beside a shell.
	Tools []Tool
	// Reply, unless nil, returns the result of a prompt that ended well.
	Reply func(model string, used testmodel.Tokens) any
}

// A Tool is one that the model may call. It can make requests of the client.
type Tool struct {
	Name, Schema string
	Call         func(ctx context.Context, client *jsonrpc.Peer, arguments json.RawMessage) (string, error)
}

// Main is the body of a TestMain. It plays cli if an adapter started this
// binary, and otherwise is [sandbox.Main].
func Main(m *testing.M, cli CLI) {
	if os.Getenv(urlVar) == "" {
		sandbox.Main(m)
	}
	for _, word := range os.Args[1:] {
		if !slices.Contains(cli.Words, word) {
			fmt.Fprintln(os.Stderr, "unknown argument", word)
			os.Exit(2)
		}
	}
	cli.File = cmp.Or(cli.File, ".standin/{id}")
	a := &agent{cli: cli, key: os.Getenv(SignInVar), chosen: map[string]string{}, cancel: func() {}}
	a.busy.Lock()
	a.client = jsonrpc.Connect("the client", stdio{os.Stdin, os.Stdout}, jsonrpc.Handlers{Request: a.serve, Notification: a.hear})
	a.busy.Unlock()
	<-a.client.Done()
	os.Exit(0)
}

// Subject builds the adapter in dir, and pairs it with the stand-in.
func Subject(t testing.TB, dir string) conformance.Subject {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return conformance.Subject{Adapter: plugintest.Build(t, dir), Program: self, Env: []string{
		urlVar + "=" + conformance.URLPlaceholder, SignInVar + "=" + conformance.TokenPlaceholder,
	}}
}

// Stage is [Subject] for an adapter's own tests: the stand-in is signed in with
// the key "login", to a model that lasts as long as t.
func Stage(t testing.TB, subject conformance.Subject) (plugintest.Config, *testmodel.Server) {
	t.Helper()
	model, err := testmodel.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return plugintest.Config{
		Adapter: subject.Adapter, Program: subject.Program,
		Env:  append(sandbox.Env(t), urlVar+"="+model.URL, SignInVar+"=login"),
		Spec: plugin.Spec{Name: "standin", Workdir: sandbox.TempDir(t)},
	}, model
}

// stdio is the client, seen as a process.
type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) CloseInput() error { return nil }
func (stdio) Stop()             { os.Exit(1) }
func (stdio) Wait() plugin.Exit { return plugin.Exit{} }
