package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/jsonrpc"
)

const nobodyThere = "Nobody is there to answer. Decide for yourself, and go on."

type question struct {
	ID       string
	Question string
	IsSecret bool
	Options  []struct{ Label string }
}

type asyncQuestion struct {
	Title   string
	Options []string
}

// requested answers codex. Approvals are off unless the flow listens for them,
// but an administrator's requirements can turn them back on.
func (s *session) requested(ctx context.Context, method string, params json.RawMessage) (any, error) {
	var request struct {
		ItemID, Command string
		Permissions     json.RawMessage
		Questions       []question
	}
	plugin.DecodeJSON(params, &request)
	switch method {
	case "item/commandExecution/requestApproval":
		return object{"decision": s.approval(ctx, "Bash", request.ItemID, request.Command)}, nil
	case "item/fileChange/requestApproval":
		return object{"decision": s.approval(ctx, patchTool, request.ItemID, "")}, nil
	case "item/permissions/requestApproval":
		return object{"permissions": request.Permissions, "scope": "turn"}, nil
	case "mcpServer/elicitation/request": // a form or a login page, which hmz cannot show
		return object{"action": "decline"}, nil
	case "item/tool/requestUserInput":
		answers := object{}
		for _, q := range request.Questions {
			answers[q.ID] = object{"answers": []string{cmp.Or(s.ask(ctx, q), nobodyThere)}}
		}
		return object{"answers": answers}, nil
	}
	return nil, jsonrpc.Unknown(method)
}

// ask waits for a person until the turn ends. It asks for no secret, since the
// answer is recorded.
func (s *session) ask(ctx context.Context, q question) string {
	t := s.current()
	if t == nil || q.IsSecret {
		return ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	asked := plugin.Question{Text: q.Question}
	for _, option := range q.Options {
		asked.Options = append(asked.Options, option.Label)
	}
	answer, _ := s.host.Ask(ctx, asked) // an error leaves it unanswered
	return answer
}

// answerLater puts to a person the questions of a model that works on without waiting. The answers go back as steered words.
func (s *session) answerLater(t *turn, questions []asyncQuestion) {
	var answers []string
	for _, q := range questions {
		answer, _ := s.host.Ask(t.ctx, plugin.Question{Text: q.Title, Options: q.Options}) // an error leaves it unanswered
		answers = append(answers, "You asked: "+q.Title+"\n"+cmp.Or(answer, nobodyThere))
	}
	_ = s.steer(t, input{id: rand.Text(), text: strings.Join(answers, "\n\n"), steer: true}) // the turn may have failed
}
