package opencode

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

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
