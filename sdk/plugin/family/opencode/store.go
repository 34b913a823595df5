package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A store is the CLI's database, which only its own commands touch.
type store struct {
	host plugin.Host
	spec plugin.Spec
	env  map[string]string
}

// exportName is the file for the export of id, which is the conversation or a sub-agent of it.
func exportName(conversation, id string) string {
	return strings.Replace(exports, plugin.SessionPlaceholder, conversation, 1) + "/" + id + ".json"
}

func validID(id string) bool {
	return strings.HasPrefix(id, "ses") && plugin.SessionPatterns([]string{exports}, id) != nil
}

func (s store) run(ctx context.Context, output string, args ...string) error {
	return s.spec.SetUp(ctx, args[0], func(ctx context.Context) error {
		process, err := s.host.Start(ctx, plugin.Command{Args: args, Env: s.env, Output: output})
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, process.Stop)()
		_ = process.CloseInput() // it may have ended
		if exit := process.Wait(); exit.Status != 0 {
			return exit.Failure(s.spec.Name + " " + args[0])
		}
		return nil
	})
}

func (s store) read(ctx context.Context, name string) (*export, error) {
	text, err := s.host.ReadLog(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	return decode(text)
}

func (s store) export(ctx context.Context, conversation, id string) (*export, error) {
	name := exportName(conversation, id)
	if err := s.run(ctx, name, "export", id); err != nil {
		return nil, err
	}
	return s.read(ctx, name)
}

// recall returns the conversation to go on with, and sees that the store has it. The
// store may be another account's or machine's, and an import adds only what it lacks.
func (s store) recall(ctx context.Context) (*export, error) {
	id := s.spec.Resume
	lost := failure.New(failure.Lost, "%s has no conversation %q; start a new session", s.spec.Name, id)
	if !validID(id) {
		return nil, lost
	}
	past, err := s.read(ctx, exportName(id, id))
	exported := err == nil
	if !exported {
		past, err = s.export(ctx, id, id)
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "Session not found"):
		return nil, lost
	case err != nil:
		return nil, err
	case !sameFolder(past.Info.Directory, s.spec.Workdir): // its tools would go on working in the first
		return nil, failure.New(failure.Unsupported, "%s cannot move a conversation from %s to %s; start a new session there", s.spec.Name, past.Info.Directory, s.spec.Workdir)
	case !exported: // so it has just come from the store
		return past, nil
	}
	return past, s.run(ctx, "", "import", filepath.Join(s.spec.Home, exportName(id, id)))
}

func sameFolder(resolved, workdir string) bool {
	target, _ := filepath.EvalSymlinks(workdir) // it may be on another machine
	return resolved == filepath.Clean(workdir) || resolved != "" && resolved == target
}

// An export is as much as hmz reads of what `export ID` prints. Times are in milliseconds.
type export struct {
	Info struct {
		ID, Directory string
		Time          struct{ Created int64 }
	}
	Messages []message
}

// A message is a prompt, or one request to the model with the calls that it led to.
type message struct {
	Info struct {
		ID, Role, Agent, ModelID string
		AgentID                  string // in a fork whose sub-agents share the conversation
		Time                     struct{ Created, Completed int64 }
		Tokens                   struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
		Error struct {
			Name string
			Data struct {
				Message    string
				StatusCode int
			}
		}
	}
	Parts []part
}

type part struct {
	Type, Text, Tool string
	Synthetic        bool // the CLI's own words
	Time             struct{ End int64 }
	State            struct {
		Status   string
		Input    json.RawMessage
		Time     struct{ Start, End int64 }
		Metadata struct{ SessionID string } // of a sub-agent
	}
}

func decode(text []byte) (*export, error) {
	var e export
	if !plugin.DecodeJSON(text, &e) || e.Info.ID == "" {
		return nil, errors.New("the export holds no whole conversation")
	}
	return &e, nil
}

// own returns the messages without the history that a fork copied, which keeps its old times.
func (e *export) own() []message {
	return slices.DeleteFunc(slices.Clone(e.Messages), func(m message) bool { return m.Info.Time.Created < e.Info.Time.Created })
}

// whose returns the id of the sub-agent that a message belongs to, or "" for the main agent.
func (m *message) whose() string {
	if m.Info.AgentID == "main" {
		return ""
	}
	return m.Info.AgentID
}

func (m *message) usage() plugin.Usage {
	t := m.Info.Tokens
	return plugin.Usage{
		Model: m.Info.ModelID, Input: t.Input, Output: t.Output + t.Reasoning, Reasoning: t.Reasoning, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write,
	}
}

// failure returns nil unless the request failed.
func (m *message) failure(cli string) error {
	fault := m.Info.Error
	kind := failure.Classify(fault.Data.StatusCode, fault.Data.Message)
	switch fault.Name {
	case "":
		return nil
	case "ProviderAuthError":
		kind = failure.Refused
	case "ContextOverflowError":
		kind = failure.Overflow
	case "MessageAbortedError":
		kind = failure.Interrupted
	}
	return failure.New(kind, "%s: %s", cli, cmp.Or(fault.Data.Message, fault.Name))
}

func at(milliseconds int64) time.Time { return time.UnixMilli(milliseconds) }
