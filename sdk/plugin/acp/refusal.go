package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/jsonrpc"
)

// authRequired is ACP's only error code that has a kind of its own.
const authRequired = -32000

// A refusal is an error that the agent replied with, as opposed to its death.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func isUnexplainedRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok && failure.KindOf(err) == failure.Failed
}

// call makes a request of the agent, and gives a failure kind to an error that it replies with.
func (s *Session) call(ctx context.Context, method string, params, result any) error {
	err := s.peer.Call(ctx, method, params, result)
	replied, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	words, status := explain(replied.Message, replied.Data)
	kind := failure.Classify(status, words)
	if replied.Code == authRequired && kind == failure.Failed {
		kind = failure.Refused
	}
	if kind == failure.Refused {
		words += "; " + s.signInHint()
	}
	return refusal{failure.New(kind, "%s: %s", s.spec.Name, words)}
}

// explain gathers the agent's words, and the model server's HTTP status if they
// hold one. The message is often just "Internal error", with the cause in data.
func explain(message string, data json.RawMessage) (words string, status int) {
	var fields struct {
		Details, Message, Error string
		StatusCode, Status      int
		HTTPStatus              int `json:"http_status"`
	}
	var text string
	plugin.DecodeJSON(data, &fields)
	plugin.DecodeJSON(data, &text)
	words = message
	if cause := cmp.Or(text, fields.Details, fields.Message, fields.Error); !strings.Contains(message, cause) {
		words += ": " + cause
	}
	return words, cmp.Or(fields.StatusCode, fields.Status, fields.HTTPStatus, leadingStatus(words))
}

// leadingStatus finds the status in "Internal error: 429 slow down". Any other
// number in the words could be anything.
func leadingStatus(words string) int {
	for clause := range strings.SplitSeq(words, ": ") {
		first, _, _ := strings.Cut(clause, " ")
		if status, err := strconv.Atoi(first); err == nil && status >= 400 && status <= 599 {
			return status
		}
	}
	return 0
}

// signInHint names the ways to sign in that the agent announced.
func (s *Session) signInHint() string {
	var ways []string
	for _, method := range s.agent.AuthMethods {
		switch {
		case method.Agent != nil:
			ways = append(ways, method.Agent.Name)
		case method.Terminal != nil:
			ways = append(ways, method.Terminal.Name)
		}
	}
	hint := "sign in with the CLI itself"
	if len(ways) > 0 {
		hint += " (" + strings.Join(ways, "; ") + ")"
	}
	return hint
}
