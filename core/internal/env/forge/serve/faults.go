package serve

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// refusal explains an answer whose status is 400 or more.
func (t *transport) refusal(r *http.Request, answer *http.Response, body []byte) error {
	said := t.hideToken(messageIn(body))
	kind, advice := failure.Failed, "mend that and try again"
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized:
		kind, advice = failure.Refused, fmt.Sprintf("the token from %s is wrong, expired or revoked, so replace it", t.server.TokenFrom)
	case status == http.StatusForbidden, status == http.StatusLocked:
		kind, advice = failure.Denied, fmt.Sprintf("check that the token from %s may do this in %s", t.server.TokenFrom, t.server.Repository)
	case status == http.StatusNotFound, status == http.StatusGone:
		kind, advice = failure.NotFound, fmt.Sprintf("check that it exists, and that the token from %s may see %s", t.server.TokenFrom, t.server.Repository)
	case status == http.StatusConflict, status == http.StatusUnprocessableEntity && strings.Contains(said, "already exists"):
		kind, advice = failure.Conflict, "look at what is on the server, and try again"
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		kind, advice = failure.Dropped, "the server is in trouble, so try again later"
	}
	if said != "" {
		said = fmt.Sprintf(" %.300q", said)
	}
	err := failure.New(kind, "%s answered %d%s to %s %.200s; %s", t.api.Host, answer.StatusCode, said, r.Method, t.hideToken(r.URL.EscapedPath()), advice)
	err.Status = answer.StatusCode
	return err
}

// messageIn returns the words of an error's body. Each server has its own shape for them, and a proxy's page has none.
func messageIn(body []byte) string {
	var fault struct {
		Message, Error any
		Errors         []any
	}
	_ = json.Unmarshal(body, &fault) // what could be read is used
	var words []string
	for _, part := range append([]any{fault.Message, fault.Error}, fault.Errors...) {
		if fields, _ := part.(map[string]any); fields["message"] != nil {
			part = fields["message"]
		}
		if part != nil && part != "" {
			words = append(words, fmt.Sprint(part))
		}
	}
	return strings.Join(words, ": ")
}

func (t *transport) hideToken(text string) string {
	if t.server.Token == "" {
		return text
	}
	return strings.ReplaceAll(text, t.server.Token, "****")
}

func (t *transport) unreachable(err error) error {
	return failure.New(failure.Dropped, "cannot reach %s: %.300q; check the network and the server, and try again", t.api.Host, t.hideToken(err.Error()))
}

func (t *transport) throttled(pause time.Duration) error {
	at := time.Now().Add(pause)
	err := failure.New(failure.Throttled, "%s limits the requests of the token from %s; try again after %s", t.api.Host, t.server.TokenFrom, at.Format("15:04 MST"))
	err.ResetAt = at
	return err
}

func (t *transport) moved(to *url.URL) error {
	return failure.New(failure.Denied, "%s redirects to %.200q, which hmz does not follow with a token; if the repository has moved, run `git remote set-url`",
		t.api.Host, t.hideToken(to.Scheme+"://"+to.Host+to.Path))
}
