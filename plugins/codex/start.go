package main

import (
	"cmp"
	"context"
	"strings"

	"hmz.local/sdk/plugin"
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
