package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// The variables with the model server's address and key.
const (
	URLVar = "HMZ_SCRIPTED_URL"
	KeyVar = "HMZ_SCRIPTED_KEY"
)

// Model is the name under which the agent asks a server, and counts.
const Model = "scripted"

type completion struct {
	Choices []struct{ Message struct{ Content string } }
	Usage   struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

// consult says what the model server answers.
func consult(text string) step {
	return func(t *turn) error {
		var answer completion
		err := t.meanwhile(func(ctx context.Context) (err error) {
			answer, err = complete(ctx, unescape(text))
			return err
		})
		t.consulted = true
		t.input, t.output = t.input+answer.Usage.Input, t.output+answer.Usage.Output
		if err != nil {
			return err
		}
		return say(answer.Choices[0].Message.Content)(t)
	}
}

// complete makes one request of the Chat Completions API, and never retries.
func complete(ctx context.Context, text string) (answer completion, err error) {
	base := strings.TrimSuffix(strings.TrimRight(os.Getenv(URLVar), "/"), "/v1")
	if base == "" {
		return answer, failure.New(failure.Refused, "there is no model server; use an account, or set %s", URLVar)
	}
	body, _ := json.Marshal(map[string]any{"model": Model, "messages": []map[string]string{{"role": "user", "content": text}}}) // strings
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+cmp.Or(os.Getenv(KeyVar), storedKey()))
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return answer, failure.New(failure.Dropped, "%v", err)
	case response.StatusCode != http.StatusOK:
		return answer, failure.New(failure.Classify(response.StatusCode, string(body)), "HTTP %d: %.1000s", response.StatusCode, bytes.TrimSpace(body))
	case json.Unmarshal(body, &answer) != nil || len(answer.Choices) == 0:
		return answer, failure.New(failure.Failed, "the model server sent no completion: %.200q", body)
	}
	return answer, nil
}
