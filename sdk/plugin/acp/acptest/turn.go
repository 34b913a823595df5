package acptest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"hmz.local/sdk/plugin/testmodel"
)

// A message is one of the Chat Completions API.
type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []struct {
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

func (a *agent) prompt(ctx context.Context, text string) (any, error) {
	ended := object{"stopReason": "end_turn"}
	if strings.HasPrefix(text, "/") {
		a.say("That is taken for a command.")
		return ended, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.cancelling.Lock()
	a.cancel = cancel
	a.cancelling.Unlock()

	a.kept.History = append(a.kept.History, message{Role: "user", Content: text})
	used, err := a.work(ctx)
	if saveErr := a.save(); saveErr != nil {
		err = saveErr
	}
	switch {
	case ctx.Err() != nil:
		return object{"stopReason": "cancelled"}, nil
	case a.cli.Reply != nil:
		return a.cli.Reply(a.chosen["model"], used), err
	}
	return ended, err
}

// work asks the model until it calls no tool.
func (a *agent) work(ctx context.Context) (used testmodel.Tokens, err error) {
	var tools []object
	for _, tool := range a.tools {
		tools = append(tools, object{"function": object{"name": tool.Name, "parameters": json.RawMessage(tool.Schema)}})
	}
	for {
		var answer struct{ Choices []struct{ Message message } }
		asked := object{"model": a.chosen["model"], "reasoning_effort": a.chosen["thought_level"], "messages": a.kept.History, "tools": tools}
		if err := post(ctx, os.Getenv(urlVar)+"/v1/chat/completions", "Bearer "+a.key, asked, &answer); err != nil {
			return used, err
		}
		used.Input, used.Output = used.Input+testmodel.InputTokens, used.Output+testmodel.OutputTokens
		reply := answer.Choices[0].Message
		a.kept.History = append(a.kept.History, reply)
		a.say(reply.Content)
		if len(reply.Calls) == 0 {
			return used, nil
		}
		for _, call := range reply.Calls {
			result := a.use(ctx, call.ID, call.Function.Name, json.RawMessage(call.Function.Arguments))
			a.kept.History = append(a.kept.History, message{Role: "tool", Content: result})
		}
	}
}

func post(ctx context.Context, url, authorization string, body, result any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {authorization}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, data)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, result)
}
