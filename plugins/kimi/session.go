package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/acp"
	"hmz.local/sdk/plugin/failure"
)

const (
	// How often the log is read while a turn runs, and once kimi has replied.
	runningPoll = 500 * time.Millisecond
	endingPoll  = 10 * time.Millisecond
	// A turn's end reaches the log some milliseconds after the reply. This is how
	// long it may take, and how long when the turn has failed anyway.
	endingWait       = 10 * time.Second
	failedEndingWait = time.Second
)

// A session is an ACP conversation and its log.
type session struct {
	life  context.Context
	agent *acp.Session
	log   *wireLog
}

func open(ctx context.Context, host plugin.Host, spec plugin.Spec) (plugin.Session, error) {
	start, spec := command(spec)
	connect := acp.Open
	if len(spec.Hooks) > 0 {
		connect = openHooked
	}
	// Despite their descriptions, "yolo" still asks about some commands and "auto" never does.
	agent, err := connect(ctx, host, spec, acp.Quirks{Command: start, Mode: "auto", ForkDropsMCP: true, SlashCommands: true, Intercept: compactionNotices(host)})
	if err != nil {
		return nil, err
	}
	dir := path.Join("sessions", "*", agent.ID())
	log := newWireLog(host, dir, usesEnvModel(spec))
	if spec.Resume != "" {
		err = errors.Join(checkWorkdir(ctx, host, dir, spec.Workdir), log.skipHistory(ctx))
	}
	return &session{life: ctx, agent: agent, log: log}, err
}

// checkWorkdir refuses a conversation from another folder. kimi ignores the one
// that it is given on a resume or a fork, and would change the wrong files.
func checkWorkdir(ctx context.Context, host plugin.Host, dir, workdir string) error {
	var state struct{ Cwd string }
	data, err := host.ReadLog(ctx, path.Join(dir, "state.json"), 0)
	if err == nil {
		err = json.Unmarshal(data, &state)
	}
	switch {
	case err != nil:
		return failure.New(failure.Failed, "cannot tell in which folder kimi would go on: %v", err)
	case path.Clean(state.Cwd) != path.Clean(workdir):
		return failure.New(failure.Unsupported, "kimi cannot move a conversation from %s to %s; start a new session there", state.Cwd, workdir)
	}
	return nil
}

func (s *session) Turn(ctx context.Context, turn plugin.Turn) (answer plugin.Answer, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.log.beginTurn()
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		answer, err = s.agent.Turn(ctx, turn)
	}()
	s.follow(replied, stop)

	if err != nil && !errors.Is(err, acp.ErrSilent) {
		s.awaitEnding(failedEndingWait)
	} else if !s.awaitEnding(endingWait) && s.log.failure == nil {
		// kimi's reply is the same for a turn that failed half way, so without the log the outcome is unknown.
		return plugin.Answer{}, s.log.unreadable()
	}
	if s.log.failure != nil {
		return plugin.Answer{}, s.log.failure
	}
	return answer, err
}

// follow reads the log until kimi replies, so that a budget sees tokens as they go.
func (s *session) follow(replied <-chan struct{}, stop func()) {
	for {
		select {
		case <-replied:
			return
		case <-time.After(runningPoll):
		}
		s.log.read(s.life)
		if s.log.failure != nil && !s.log.ended {
			stop()
		}
	}
}

func (s *session) awaitEnding(patience time.Duration) bool {
	defer s.log.endSubagents()
	for deadline := time.Now().Add(patience); ; time.Sleep(endingPoll) {
		s.log.read(s.life)
		if s.log.ended || s.life.Err() != nil || time.Now().After(deadline) {
			return s.log.ended
		}
	}
}

const (
	// envModel is kimi's alias for the model that KIMI_MODEL_* describe.
	envModel = "__kimi_env_model__"
	// endpointModel is asked of an endpoint when no model is named.
	endpointModel = "kimi-for-coding"

	providerType = "KIMI_MODEL_PROVIDER_TYPE"
)

func usesEnvModel(spec plugin.Spec) bool { return spec.Endpoint.URL != "" || spec.Sets(modelKey) }

// command says how to start kimi, and returns the spec with what is left to
// choose over the protocol.
func command(spec plugin.Spec) (plugin.Command, plugin.Spec) {
	env := map[string]string{
		"KIMI_CODE_NO_AUTO_UPDATE": "1",
		"KIMI_DISABLE_CRON":        "1", // a scheduled task would start a turn of its own
	}
	if len(spec.MCP) > 0 { // ACP has no limit for one server, and the default is a minute
		env["KIMI_MCP_TOOL_TIMEOUT_MS"] = "2000000000"
	}
	if spec.Endpoint.URL != "" {
		env[modelURL], env[modelKey] = spec.Endpoint.URL+"/v1", spec.Endpoint.Token
		if !spec.Sets(providerType) {
			env[providerType] = "kimi"
		}
	}
	if usesEnvModel(spec) {
		if spec.Model != "" || !spec.Sets(modelName) {
			env[modelName] = cmp.Or(spec.Model, endpointModel)
		}
		spec.Model = envModel // a resumed conversation would keep the model that it had
		if spec.Effort != "" && spec.Effort != "on" && spec.Effort != "off" {
			// kimi knows no levels for this model, but can be made to send one.
			env["KIMI_MODEL_THINKING_EFFORT"] = spec.Effort
			spec.Effort = "on"
		}
	}
	return plugin.Command{Args: []string{"acp"}, Env: env}, spec
}

// compactionWords match a whole fragment with which kimi tells of a compaction.
var compactionWords = regexp.MustCompile(`^(Compacting conversation context(…| with instruction: (?s:.*))|Compaction cancelled\.|` +
	`Compaction is blocked by the current turn; .*|Compaction completed\.(\n- [A-Za-z ]+: [\d,]+){3})$`)

// compactionNotices turns kimi's messages about a compaction into notices. kimi sends them as the agent's own words, so they
// would become a part of the answer.
func compactionNotices(host plugin.Host) func(string, json.RawMessage) bool {
	return func(_ string, params json.RawMessage) (taken bool) {
		var note struct {
			Update struct {
				SessionUpdate string
				Content       struct{ Text string }
			}
		}
		plugin.DecodeJSON(params, &note)
		if note.Update.SessionUpdate != "agent_message_chunk" || !compactionWords.MatchString(note.Update.Content.Text) {
			return false
		}
		host.Emit(plugin.Event{Kind: plugin.Notice, Text: note.Update.Content.Text})
		return true
	}
}
