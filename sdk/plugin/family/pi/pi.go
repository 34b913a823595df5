// Package pi drives the CLIs that descend from pi, over their `--mode rpc`. It holds
// one process for each conversation.
package pi

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"path"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

//go:embed extension.mjs
var extension []byte

// provider is the CLI's name for the server that the extension adds.
const provider = "hmz"

// sessionLog matches a conversation's log, under the CLI's home.
const sessionLog = "sessions/*/*_{id}.jsonl"

// An Order is one command of the protocol.
type Order = map[string]any

// A CLI says how one of the family differs from the others.
type CLI struct {
	Name string
	// ResumeFlag takes a conversation's id, and fails if there is none such.
	ResumeFlag string
	// VariableMark precedes a variable's name where a provider's key is given.
	VariableMark string
	// Settled is the event after which the agent does nothing more by itself.
	Settled string
	// Profiles are the variables that move its home without hmz's knowledge. A fenced CLI does not start with one.
	Profiles []string
	// Greeting is sent before the first prompt.
	Greeting []Order
}

// Model returns the CLI's name for the model, and whether it is on a server that hmz names.
func Model(spec plugin.Spec) (name string, served bool) {
	if spec.Endpoint.URL != "" || spec.Sets(gatewayURL) || spec.Sets(serverURL) {
		return provider + "/" + spec.Model, true
	}
	return spec.Model, false
}

// Open starts the CLI, with own added to the command that the family shares.
func (cli CLI) Open(ctx context.Context, host plugin.Host, spec plugin.Spec, own plugin.Command) (plugin.Session, error) {
	command, err := cli.command(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	command.Args = append(command.Args, own.Args...)
	maps.Copy(command.Env, own.Env)
	process, err := host.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	s := &session{cli: cli, life: ctx, host: host, process: process, gone: make(chan struct{}), calls: map[string]chan *record{}}
	go s.read()
	if err := spec.SetUp(ctx, "get_state", func(ctx context.Context) error { return s.greet(ctx, spec) }); err != nil {
		process.Stop()
		return nil, err
	}
	return s, nil
}

func (cli CLI) command(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Command, error) {
	model, served := Model(spec)
	if served && spec.Model == "" {
		return plugin.Command{}, failure.New(failure.Unsupported, "%s has no default model on this account's server; name one, as in %[1]s@ACCOUNT/MODEL", cli.Name)
	}
	env := map[string]string{}
	options := map[string]any{"workdir": spec.Workdir, "relays": relays(spec), "unsupported": []string{}}
	if spec.Fenced && cli.Profiles != nil {
		options["unsupported"] = cli.Profiles
	}
	if served {
		url, key := gatewayURL, gatewayKey
		if spec.Endpoint.URL != "" {
			env[url], env[key] = spec.Endpoint.URL+"/v1", spec.Endpoint.Token
		} else if spec.Sets(serverURL) {
			url, key = serverURL, serverKey
			options["api"] = serverAPI
		}
		maps.Copy(options, map[string]any{
			"url": url, "key": cli.VariableMark + key, "model": spec.Model, "thinks": spec.Effort != "" && spec.Effort != "off",
		})
	}
	encoded, err := json.Marshal(options)
	if err != nil {
		return plugin.Command{}, err
	}
	env["HMZ_PI"] = string(encoded)
	module, err := host.WriteScratch(ctx, "hmz.ts", extension) // an .mjs could not import the CLI's packages

	// The folder is named, since a setting or a variable could move the logs out of hmz's sight.
	args := []string{"--mode", "rpc", "--extension", module, "--session-dir", path.Join(spec.Home, "sessions", "hmz")}
	if model != "" {
		args = append(args, "--model", model)
	}
	if spec.Effort != "" {
		args = append(args, "--thinking", spec.Effort)
	}
	if spec.Fork {
		args = append(args, "--fork", spec.Resume)
	} else if spec.Resume != "" {
		args = append(args, cli.ResumeFlag, spec.Resume)
	}
	return plugin.Command{Args: args, Env: env}, err
}

func (s *session) greet(ctx context.Context, spec plugin.Spec) error {
	for _, order := range s.cli.Greeting {
		if _, err := s.call(ctx, order); err != nil {
			return err
		}
	}
	reply, err := s.call(ctx, Order{"type": "get_state"})
	if err != nil {
		return err
	}
	if reply.SessionID == "" {
		return failure.New(failure.Failed, "%s did not name its conversation", s.cli.Name)
	}
	// The user's files come on top of an extension's provider.
	if _, served := Model(spec); served && (reply.Model.Provider != provider || !strings.HasPrefix(reply.Model.BaseURL, spec.Endpoint.URL)) {
		return failure.New(failure.Unsupported, "%s would not use the account's server; remove the provider %q from its list of models", s.cli.Name, provider)
	}
	s.host.Identify(reply.SessionID)
	return nil
}
