package main

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

type object = map[string]any

// start runs a codex and opens the thread in it, with or without goals.
func start(ctx context.Context, host plugin.Host, spec plugin.Spec, goals bool) (_ *session, err error) {
	process, err := host.Start(ctx, command(spec))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil { // with no process left, the host opens the session anew
			process.Stop()
		}
	}()
	s := &session{life: ctx, host: host, spec: spec, process: process, goals: goals, threads: map[string]*thread{}, patches: map[string][]change{}}
	s.peer = jsonrpc.Connect(manifest.Program, process, jsonrpc.Handlers{Notification: s.notified, Request: s.requested})

	var greeting struct{ UserAgent string }
	err = s.call("initialize", object{
		"clientInfo":   object{"name": "hmz", "version": manifest.Version},
		"capabilities": object{"experimentalApi": true}, // for historyMode, questions, and ending commands
	}, &greeting)
	if err != nil {
		return nil, err
	}
	s.peer.Notify("initialized", nil)
	return s, s.openThread(versionIn(greeting.UserAgent))
}

func (s *session) openThread(version string) error {
	provider, err := s.provider(version)
	if err != nil {
		return err
	}
	method, params := "thread/start", threadParams(s.spec, provider, s.goals)
	config := params["config"].(object)
	if err := s.useRoutes(params, version); err != nil {
		return err
	}
	if err := s.addFlowParts(config); err != nil {
		return err
	}
	if err := s.guardServers(config); err != nil {
		return err
	}
	if err := s.fenceTools(config); err != nil {
		return err
	}
	s.selectTools(params)
	if s.spec.Resume == "" {
		// The rollout then holds the whole conversation. By default a fork's only
		// refers to its parent's, and is of no use once they are apart.
		params["historyMode"] = "legacy"
	} else {
		method = "thread/resume"
		params["threadId"] = s.spec.Resume
		params["excludeTurns"] = true
		if s.spec.Fork {
			method = "thread/fork"
		}
		if s.goals { // a goal that a killed codex left would start a turn by itself
			s.clearGoal(s.spec.Resume)
		}
		if err := s.usePresentProvider(params); err != nil {
			return err
		}
	}
	var opened struct {
		Thread      struct{ ID string }
		Model       string
		ServiceTier string
	}
	err = s.call(method, params, &opened)
	if err != nil && method == "thread/resume" && strings.Contains(err.Error(), "model provider") {
		err = s.call("thread/fork", params, &opened) // only a fork may change its provider
	}
	if err == nil {
		err = s.checkHooks(opened.Thread.ID)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id, s.model, s.tier = opened.Thread.ID, opened.Model, opened.ServiceTier
	if s.spec.Resume != "" {
		s.identify()
	}
	return nil
}

// identify reports the thread's id, once codex has saved the thread. It runs with s.mu held.
func (s *session) identify() {
	s.saved = true
	s.host.Identify(s.id)
}

// usePresentProvider keeps a thread from going back to the provider that it
// began on, which may have been another run's endpoint.
func (s *session) usePresentProvider(params object) error {
	if params["modelProvider"] != nil {
		return nil
	}
	var read struct {
		Config struct {
			Provider string `json:"model_provider"`
		}
	}
	err := s.call("config/read", object{}, &read)
	params["modelProvider"] = cmp.Or(read.Config.Provider, "openai")
	return err
}

// threadParams returns the parameters that open a thread, which outrank config.toml. They name no cwd, because codex would
// write that folder into config.toml as a trusted project.
func threadParams(spec plugin.Spec, provider object, goals bool) object {
	config := object{
		"features.default_mode_request_user_input": true, // else it asks only in plan mode
		"features.goals":                        goals,
		"features.instant_interrupt":            false, // a steer would drop a request, uncounted
		"features.unbounded_connection_retries": false, // a dead server would hold the turn for ever
	}
	if spec.Anchored {
		config["features.shell_snapshot"] = false // or each command would name files of this machine
	}
	params := object{"approvalPolicy": "never", "sandbox": "danger-full-access", "config": config}
	if spec.Hooked(plugin.PermissionRequest) {
		params["approvalPolicy"] = "untrusted"
		params["approvalsReviewer"] = "user"
	}
	if spec.Model != "" {
		params["model"] = spec.Model
	}
	if spec.Effort != "" {
		config["model_reasoning_effort"] = spec.Effort
	}
	if provider != nil {
		params["modelProvider"] = endpointProvider
		config["model_providers."+endpointProvider] = provider
	}
	return params
}

// call makes a request that codex answers at once. An interrupt does not cancel
// it, since codex would act on it all the same.
func (s *session) call(method string, params object, result any) error {
	return s.spec.SetUp(s.life, method, func(ctx context.Context) error {
		return refusal(method, s.peer.Call(ctx, method, params, result))
	})
}

// command says how to start codex.
func command(spec plugin.Spec) plugin.Command {
	command := plugin.Command{Args: []string{"app-server"}}
	set := func(setting string) { command.Args = append(command.Args, "--config", setting) }
	if spec.Fenced { // codex would unpack its bundled skills into a folder that is read-only in the fence
		set("skills.bundled.enabled=false")
	}
	if spec.HasAccount() { // an account's own arguments come later, and win
		set("model_provider=openai")
		set(`openai_base_url=""`)
		set("features.shell_snapshot=false") // it would write every variable, and so the key, into the home
	}
	for _, setting := range guardSettings(spec) {
		set(setting)
	}
	if hooks := hookSettings(spec); hooks != nil {
		for _, setting := range append(hooks, "features.hooks=true") {
			set(setting)
		}
	}
	if token := gatewayToken(spec); token != "" {
		command.Env = map[string]string{endpointKey: token}
	}
	return command
}

// endpointProvider is the provider that stands for Spec.Endpoint, or for an account's own server.
const endpointProvider = "hmz"

// provider describes the server and key that hmz or the account gives, or returns nil if neither does. By itself, the app
// server takes neither from a variable.
func (s *session) provider(version string) (object, error) {
	address, key := s.spec.Endpoint.URL, ""
	switch {
	case s.spec.Endpoint.Token != "":
		key = endpointKey
	case address == "":
		for _, candidate := range manifest.Keys {
			if key == "" && s.spec.Sets(candidate.Variable) {
				key = candidate.Variable
			}
		}
		switch {
		case s.spec.Sets(endpointURL):
			var err error
			if address, err = s.accountURL(); err != nil {
				return nil, err
			}
		case key == "":
			return nil, nil
		default:
			address = manifest.DefaultURL
		}
	}
	provider := providerAt(address+"/v1", key)
	if address == manifest.DefaultURL || manifest.AtVendor(s.spec.Endpoint) {
		maps.Copy(provider, openAI(version))
	}
	return provider, nil
}

// providerAt describes a server. key is a variable's name, or "".
func providerAt(address, key string) object {
	provider := object{
		"name": endpointProvider, "base_url": address, "wire_api": "responses",
		"request_max_retries": 0, // these are silent; those of the stream, which codex reports, remain
	}
	if key != "" {
		provider["env_key"] = key
	}
	return provider
}

// openAI returns what sets codex's built-in provider apart from any other.
func openAI(version string) object {
	return object{
		"name":             "OpenAI", // by this codex knows that the server can search the web, and compact a conversation
		"http_headers":     object{"version": version},
		"env_http_headers": object{"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"},
	}
}

// versionIn reads codex's version from a user agent such as "hmz/0.177.3 (Debian 12.0.0; x86_64)".
func versionIn(userAgent string) string {
	_, rest, _ := strings.Cut(userAgent, "/")
	version, _, _ := strings.Cut(rest, " ")
	return version
}

// accountURL has codex read the address, since an adapter gets no variable's value.
func (s *session) accountURL() (string, error) {
	var ran struct{ Stdout string }
	err := s.call("command/exec", object{
		"command": []string{"printenv", endpointURL}, "sandboxPolicy": object{"type": "dangerFullAccess"},
	}, &ran)
	address := strings.TrimSuffix(strings.TrimRight(ran.Stdout, "/\n"), "/v1")
	if err == nil && address == "" {
		err = failure.New(failure.Unsupported,
			"codex's shell_environment_policy hides %s, so the account's server is unknown; let it through, or use hmz's gateway", endpointURL)
	}
	return address, err
}
