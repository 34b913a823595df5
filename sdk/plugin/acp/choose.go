package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	protocol "github.com/coder/acp-go-sdk"

	"hmz.local/sdk/plugin/failure"
)

// maxListed is how many choices an error names. Some agents offer hundreds.
const maxListed = 20

// An opened is the reply to any of the calls that open a conversation.
type opened struct {
	protocol.NewSessionResponse
	// Agents that predate config options list their models here.
	models struct {
		Available []struct{ ModelID, Name string } `json:"availableModels"`
	}
}

func (o *opened) UnmarshalJSON(data []byte) error {
	older := struct{ Models any }{&o.models}
	_ = json.Unmarshal(data, &older) // models in any other shape count as not offered
	return json.Unmarshal(data, &o.NewSessionResponse)
}

// configure sets the mode, the model and then the effort, whose choices depend
// on the model. It does so on a resume too, since they may have changed.
func (s *Session) configure(ctx context.Context, offer opened) error {
	if s.quirks.Mode != "" {
		request := protocol.SetSessionModeRequest{SessionId: s.id, ModeId: protocol.SessionModeId(s.quirks.Mode)}
		if err := s.setUp(ctx, protocol.AgentMethodSessionSetMode, request, nil); err != nil {
			return err
		}
	}
	if s.spec.Model != "" {
		if err := s.chooseModel(ctx, &offer); err != nil {
			return err
		}
	}
	if option := find(offer.ConfigOptions, protocol.SessionConfigOptionCategoryModel); option != nil {
		s.model = string(option.CurrentValue)
	}
	if s.spec.Effort == "" {
		return nil
	}
	option := find(offer.ConfigOptions, protocol.SessionConfigOptionCategoryThoughtLevel)
	if option == nil {
		return failure.New(failure.Unsupported, "%s offers no choice of effort for this model; leave out :%s", s.spec.Name, s.spec.Effort)
	}
	value, err := s.pick(failure.Unsupported, "effort", s.spec.Effort, choices(option))
	if err != nil {
		return err
	}
	return s.set(ctx, &offer, option, value)
}

func (s *Session) chooseModel(ctx context.Context, offer *opened) error {
	option := find(offer.ConfigOptions, protocol.SessionConfigOptionCategoryModel)
	offered := choices(option)
	if option == nil {
		for _, model := range offer.models.Available {
			offered = append(offered, choice{Value: protocol.SessionConfigValueId(model.ModelID), Name: model.Name})
		}
	}
	if len(offered) == 0 {
		return failure.New(failure.Unsupported, "%s offers no choice of model; leave out /%s, and set it in the CLI's own configuration", s.spec.Name, s.spec.Model)
	}
	if s.quirks.ModelName != nil {
		for i := range offered {
			offered[i].Name = s.quirks.ModelName(string(offered[i].Value))
		}
	}
	value, err := s.pick(failure.Retired, "model", s.spec.Model, offered)
	switch {
	case err != nil:
		return err
	case option == nil:
		return s.setUp(ctx, "session/set_model", map[string]any{"sessionId": s.id, "modelId": value}, nil)
	}
	return s.set(ctx, offer, option, value)
}

// set changes one option, and takes the agent's new list of them.
func (s *Session) set(ctx context.Context, offer *opened, option *protocol.SessionConfigOptionSelect, value protocol.SessionConfigValueId) error {
	request := protocol.SetSessionConfigOptionValueId{SessionId: s.id, ConfigId: option.Id, Value: value}
	var reply protocol.SetSessionConfigOptionResponse
	err := s.setUp(ctx, protocol.AgentMethodSessionSetConfigOption, request, &reply)
	if len(reply.ConfigOptions) > 0 {
		offer.ConfigOptions = reply.ConfigOptions
	}
	return err
}

type choice = protocol.SessionConfigSelectOption

// pick finds a choice by its value, or else by the name that the agent shows.
func (s *Session) pick(kind failure.Kind, what, wanted string, offered []choice) (protocol.SessionConfigValueId, error) {
	i := slices.IndexFunc(offered, func(c choice) bool { return string(c.Value) == wanted })
	if i < 0 {
		i = slices.IndexFunc(offered, func(c choice) bool { return strings.EqualFold(c.Name, wanted) })
	}
	if i >= 0 {
		return offered[i].Value, nil
	}
	var values []string
	for _, c := range offered[:min(len(offered), maxListed)] {
		values = append(values, string(c.Value))
	}
	if more := len(offered) - maxListed; more > 0 {
		values = append(values, fmt.Sprintf("and %d more", more))
	}
	return "", failure.New(kind, "%s has no %s %q; use one of: %s", s.spec.Name, what, wanted, strings.Join(values, ", "))
}

// find returns the option of a category, or nil. Categories are optional, so an
// option may have one's name as its id instead.
func find(options []protocol.SessionConfigOption, category protocol.SessionConfigOptionCategory) *protocol.SessionConfigOptionSelect {
	for _, option := range options {
		if o := option.Select; o != nil && (o.Category != nil && *o.Category == category || string(o.Id) == string(category)) {
			return o
		}
	}
	return nil
}

func choices(option *protocol.SessionConfigOptionSelect) (all []choice) {
	switch {
	case option == nil:
	case option.Options.Ungrouped != nil:
		all = *option.Options.Ungrouped
	case option.Options.Grouped != nil:
		for _, group := range *option.Options.Grouped {
			all = append(all, group.Options...)
		}
	}
	return all
}
