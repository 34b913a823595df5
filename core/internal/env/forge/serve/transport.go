package serve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

const (
	requestTimeout = time.Minute
	answerLimit    = 64 << 20 // bytes
	requestLimit   = 5000     // for one call, so that a list without an end does end
	tries          = 3        // of a request that is safe to repeat
	firstPause     = 500 * time.Millisecond
	longestWait    = 15 * time.Minute // for rate limits, over one call
)

// A transport carries the requests of every client. It alone has the token, which it gives to one
// origin. It repeats what may be repeated, and turns each refusal into an error with a kind.
type transport struct {
	server forge.Server
	api    *url.URL
	next   http.RoundTripper

	requests int
	waited   time.Duration
}

func newTransport(server forge.Server, api *url.URL) *transport {
	next := server.Network.Transport()
	next.DisableCompression = false
	return &transport{server: server, api: api, next: next}
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		const most = 5
		// After a 301, Go would turn a POST into a GET, whose answer would pass for success.
		if len(before) > most || next.Method != before[0].Method {
			return t.moved(next.URL)
		}
		return nil
	}}
}

// RoundTrip returns an answer whose body has been read already, or an error for a status from 400.
func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != t.api.Scheme || !strings.EqualFold(r.URL.Host, t.api.Host) {
		return nil, t.moved(r.URL)
	}
	var content []byte
	if r.Body != nil {
		content, _ = io.ReadAll(r.Body) // it is in memory
		r.Body.Close()
	}
	// A POST that seems to have failed may have been carried out. A GraphQL query only reads.
	mayRepeat := r.Method != http.MethodPost || strings.HasSuffix(r.URL.Path, "/graphql")
	for failures, limits := 0, 0; ; {
		answer, body, err := t.send(r, content)
		if err == nil && answer.StatusCode < http.StatusBadRequest {
			return answer, nil
		}
		var pause time.Duration
		if err == nil {
			pause = rateLimit(answer, body, limits)
			err = t.refusal(r, answer, body)
		}
		switch {
		case pause > 0 && pause > longestWait-t.waited:
			return nil, t.throttled(pause)
		case pause > 0:
			t.waited += pause
			limits++
		case failure.KindOf(err) == failure.Dropped && mayRepeat && failures+1 < tries:
			pause = firstPause << failures
			failures++
		default:
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return nil, context.Cause(r.Context())
		}
	}
}

func (t *transport) send(r *http.Request, content []byte) (*http.Response, []byte, error) {
	t.requests++
	if t.requests > requestLimit {
		return nil, nil, failure.New(failure.Limit, "%s needs more than %d requests to answer; ask for less, such as the issues with one label", t.api.Host, requestLimit)
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	out := r.Clone(ctx)
	out.Body, out.ContentLength = nil, int64(len(content))
	if len(content) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(content))
	}
	out.Header.Set("Authorization", "Bearer "+t.server.Token)
	out.Header.Set("User-Agent", "hmz/"+version.String())
	answer, err := t.next.RoundTrip(out)
	if err != nil {
		return nil, nil, t.unreachable(err)
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(io.LimitReader(answer.Body, answerLimit+1))
	switch {
	case err != nil:
		return nil, nil, t.unreachable(err)
	case len(body) > answerLimit:
		return nil, nil, failure.New(failure.Limit, "%s gave an answer of more than %d MiB; read it on the server's own pages", t.api.Host, answerLimit>>20)
	}
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return answer, body, nil
}

// rateLimit returns how long a server wants to be left alone, or 0 if its answer is not about a rate
// limit. earlier counts the limits that this request has met already.
func rateLimit(answer *http.Response, body []byte, earlier int) time.Duration {
	if answer.StatusCode != http.StatusForbidden && answer.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	header := func(name string) string { return cmp.Or(answer.Header.Get(name), answer.Header.Get("X-"+name)) }
	// The server's times are by its own clock, which may differ from this machine's.
	now, err := http.ParseTime(header("Date"))
	if err != nil {
		now = time.Now()
	}
	least := time.Second << earlier
	if seconds, err := strconv.ParseInt(header("Retry-After"), 10, 32); err == nil {
		return max(least, time.Duration(seconds)*time.Second)
	}
	if at, err := http.ParseTime(header("Retry-After")); err == nil {
		return max(least, at.Sub(now))
	}
	if at, err := strconv.ParseInt(header("RateLimit-Reset"), 10, 64); err == nil && header("RateLimit-Remaining") == "0" {
		return max(least, time.Unix(at, 0).Sub(now))
	}
	if answer.StatusCode == http.StatusTooManyRequests || bytes.Contains(bytes.ToLower(body), []byte("rate limit")) {
		return time.Minute << earlier
	}
	return 0
}

// getJSON reads an address for which a server's own client has no method that works.
func getJSON(ctx context.Context, client *http.Client, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	answer, err := client.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	return json.NewDecoder(answer.Body).Decode(into)
}
