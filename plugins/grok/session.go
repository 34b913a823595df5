package main

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
)

// A session is an ACP conversation, with grok's extensions.
type session struct {
	host  plugin.Host
	agent *acp.Session

	usage     []plugin.Usage      // of the running turn
	subagents map[string]subagent // that run, by their own session's id
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	start, err := command(ctx, host, spec)
	if err != nil {
		return nil, err
	}
	s := &session{host: host, subagents: map[string]subagent{}}
	s.agent, err = acp.Open(ctx, host, spec, acp.Quirks{
		Command: start, Intercept: s.intercept, TrimmedCommands: true,
		PromptMeta: map[string]any{"verbatim": true}, // or a long prompt is cut, and the rest left in a file
		Fork: func(call func(string, any, any) error) (string, error) {
			var reply struct{ NewSessionID string }
			err := call("_x.ai/session/fork", map[string]string{"sourceSessionId": spec.Resume, "sourceCwd": spec.Workdir, "newCwd": spec.Workdir}, &reply)
			return reply.NewSessionID, err
		},
	})
	return s, err
}

func command(ctx context.Context, host plugin.Host, spec plugin.Spec) (_ plugin.Command, err error) {
	env := map[string]string{
		"GROK_DISABLE_AUTOUPDATER": "1",
		"GROK_ASK_USER_QUESTION":   "0",
		// Each of these asks the model again after a turn has ended.
		"GROK_AUTO_WAKE": "0", "GROK_TURN_SUMMARY": "0", "GROK_TITLE_REFRESH": "0", "GROK_SESSION_RECAP": "0",
	}
	if spec.Fenced {
		env["GROK_SANDBOX"] = "off"
	}
	if spec.Endpoint.URL != "" {
		// With apiURL alone, grok would speak the Responses API to the models that it knows.
		env[apiURL] = spec.Endpoint.URL + "/v1"
		env[modelsURL] = env[apiURL]
		env[apiKey] = spec.Endpoint.Token
	}
	if spec.Endpoint.URL != "" || spec.Sets(apiKey) { // a sign-in would outrank the key
		env["GROK_AUTH_PATH"], err = host.WriteScratch(ctx, "auth.json", []byte("{}"))
	}
	// With a leader, grok would hand the work to a shared process outside hmz's control, which has an account of its own.
	return plugin.Command{Args: []string{"agent", "--no-leader", "--always-approve", "stdio"}, Env: env}, err
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (plugin.Answer, error) {
	s.usage = nil
	answer, err := s.agent.Turn(ctx, turn)
	for id := range s.subagents {
		s.endSubagent(id)
	}
	return answer, err
}
