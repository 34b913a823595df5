package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin/failure"
)

const (
	// finalStatus is the only status that no CLI retries; some retry even 401 to 404.
	finalStatus = http.StatusBadRequest
	// linger is how long an answer is still read after the CLI has hung up. A CLI
	// may do so after the last word, just before the count of tokens arrives.
	linger     = 250 * time.Millisecond
	errorLimit = 64 << 10
)

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	l, path := g.enter(r)
	if l == nil {
		refuse(w, http.StatusUnauthorized, "hmz's gateway does not know this token; a token ends with its session")
		return
	}
	defer l.requests.Done()
	if r.URL.Host != "" {
		g.serveProxy(l, w, r)
		return
	}
	if l.handler != nil {
		l.serveWith(l.handler, w, r)
		return
	}
	g.pass(l, w, r, path)
}

// serveWith has a handler answer a request, which is cut if the lease closes.
func (l *lease) serveWith(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	defer l.cutOnClose(w)()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	handler.ServeHTTP(w, r.WithContext(ctx))
}

// pass sends a request on to the lease's server, and its answer back.
func (g *Gateway) pass(l *lease, w http.ResponseWriter, r *http.Request, path string) {
	x := exchange{lease: l, w: w}
	var keyed bool // the path is one that may be sent the key
	if l.relays {
		x.call, x.model, keyed = relayedCall(r.Method, path)
		keyed = keyed || isUnder(path, l.Services)
	} else {
		x.call, keyed = accountCall(l.Dialect, r)
	}
	if r.Header.Get("Upgrade") == "websocket" { // the CLI then falls back to plain HTTP
		refuse(w, http.StatusUpgradeRequired, "hmz's gateway cannot meter a WebSocket")
		return
	}
	if !keyed && l.tls == nil { // an intercepting proxy passes its host's other paths too, without the key
		refuse(w, http.StatusNotFound, "hmz's gateway passes only the model's own API, and not this path")
		return
	}
	defer l.cutOnClose(w)()

	body, err := x.read(r)
	if err != nil {
		refuse(w, finalStatus, "hmz's gateway cannot pass this request: "+err.Error())
		return
	}
	if x.billing != free {
		if err := l.Admit(); err != nil {
			refuse(w, finalStatus, err.Error())
			return
		}
	}
	ctx, cancel := context.WithCancel(l.alive)
	defer cancel()
	defer context.AfterFunc(r.Context(), func() { time.AfterFunc(linger, cancel) })()
	var out *http.Request
	if l.relays {
		out, err = l.relayed(ctx, r, path, body)
	} else {
		out, err = l.outgoing(ctx, r, body)
	}
	if err != nil {
		x.fail(finalStatus, failure.Failed, "%v", err)
		return
	}
	if keyed {
		l.swap(out.Header)
	}
	answer, err := g.transport(l.Network).RoundTrip(out) // unlike a client, it follows no redirect
	var untrusted *tls.CertificateVerificationError
	switch {
	case err == nil:
		defer answer.Body.Close()
		x.answer(answer)
	case errors.As(err, &untrusted):
		x.fail(finalStatus, failure.Failed, "hmz's gateway does not trust the certificate of %s: %v; name its authority's file in NODE_EXTRA_CA_CERTS", out.URL.Host, untrusted.Err)
	case ctx.Err() == nil:
		x.fail(http.StatusBadGateway, failure.Dropped, "hmz's gateway cannot reach %s: %v", out.URL.Host, err)
	default:
		panic(http.ErrAbortHandler)
	}
}

// cutOnClose interrupts the connection if the lease closes, so that an idle CLI cannot
// hold up the close. Call the returned function before the handler returns.
func (l *lease) cutOnClose(w http.ResponseWriter) func() {
	done := make(chan struct{})
	stop := context.AfterFunc(l.alive, func() {
		defer close(done)
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now())
		_ = connection.SetWriteDeadline(time.Now())
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}

// An exchange is one request that was let through.
type exchange struct {
	*lease
	w http.ResponseWriter
	call
	terms // the model and tier that the request asks for
}

// read returns the body to send on, and notes the model that it asks for.
func (x *exchange) read(r *http.Request) ([]byte, error) {
	body, err := readBody(r)
	if err != nil || x.billing == free {
		return body, err
	}
	asked, changed, err := countable(x.dialect, body)
	if err != nil && x.billing != billed { // a request for an image may be a form and not JSON, and is passed unchanged
		return body, nil
	}
	x.model = cmp.Or(x.model, asked.model)
	x.tier = asked.tier
	return changed, err
}

// answer passes the server's answer to the CLI, with any key masked.
func (x exchange) answer(answer *http.Response) {
	host, status := answer.Request.URL.Host, answer.StatusCode
	if status < http.StatusOK || status/100 == 3 {
		x.fail(finalStatus, failure.Failed, "%s answered %d, and hmz follows no redirect; give the server's final URL", host, status)
		return
	}
	body, err := decompress(answer.Header, answer.Body)
	if err != nil {
		if x.billing == billed && status < http.StatusBadRequest {
			x.Uncounted(x.model)
		}
		x.fail(finalStatus, failure.Failed, "hmz's gateway cannot read the answer of %s: %v", host, err)
		return
	}
	for name, values := range answer.Header {
		if crosses(answer.Header, name) {
			for _, value := range values {
				x.w.Header().Add(name, x.mask(value))
			}
		}
	}
	if status < http.StatusBadRequest {
		x.stream(status, body)
		return
	}
	raw, _ := io.ReadAll(io.LimitReader(body, errorLimit)) // if the body is cut short, the status is still worth reporting
	text := x.mask(string(raw))
	// A 403 is left to the CLI to judge: a key may be good for the main model and not for a sub-agent's.
	failed := refusal(status, answer.Header, text, time.Now())
	if status != http.StatusForbidden || failed.Kind != failure.Refused {
		x.report(failed)
	}
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, text)
}

// stream passes each piece on as it comes, having metered it first.
func (x exchange) stream(status int, body io.Reader) {
	meter := newMeter(x)
	masked := &maskWriter{to: x.w, secrets: x.secrets(leastInAnswer)}
	connection := http.NewResponseController(x.w)
	x.w.WriteHeader(status)
	// Write errors mean that the CLI has hung up. They are ignored, so that metering goes on for [linger].
	_ = connection.Flush()
	var err error
	for piece := make([]byte, 32<<10); err == nil; {
		var n int
		n, err = body.Read(piece)
		meter.read(piece[:n])
		masked.write(piece[:n])
		_ = connection.Flush()
	}
	if !errors.Is(err, io.EOF) {
		panic(http.ErrAbortHandler) // break the connection, so that the CLI cannot take a cut answer for a whole one
	}
	if x.billing == billed && !meter.counted {
		x.Uncounted(x.model)
	}
	masked.finish()
}

// report tells the route of a failure, but only for a billed call, since many servers lack the other paths.
func (x exchange) report(failed *failure.Error) {
	if x.billing == billed {
		x.Failed(failed)
	}
}

func (x exchange) fail(status int, kind failure.Kind, format string, args ...any) {
	message := x.mask(fmt.Sprintf(format, args...))
	x.report(&failure.Error{Kind: kind, Message: message})
	refuse(x.w, status, message)
}

// refuse writes an error that the clients of all three dialects can read.
func refuse(w http.ResponseWriter, status int, message string) {
	kind := "api_error"
	if status < http.StatusInternalServerError {
		kind = "invalid_request_error"
		w.Header().Set("X-Should-Retry", "false")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"type": "error", "error": map[string]string{"type": kind, "message": message}})
}

// refusal describes a server's error. status is 0 for one inside a stream.
func refusal(status int, header http.Header, body string, now time.Time) *failure.Error {
	var said struct {
		Message string
		Error   struct {
			Message  string
			ResetsAt json.Number `json:"resets_at"`
			ResetsIn json.Number `json:"resets_in_seconds"`
		}
	}
	_ = json.Unmarshal([]byte(body), &said) // if the body is not JSON, it is the message itself
	message := fmt.Sprintf("%.500s", cmp.Or(said.Error.Message, said.Message, strings.TrimSpace(body), http.StatusText(status)))
	if status != 0 {
		message = fmt.Sprintf("%d %s", status, message)
	}
	failed := &failure.Error{Kind: failure.Classify(status, body), Message: message, Status: status}
	if quota.IsLimit(failed.Kind) || status == http.StatusServiceUnavailable {
		failed.ResetAt = cmp.Or(
			parseReset(header.Get("Retry-After-Ms")+"ms", now), parseReset(header.Get("Retry-After"), now),
			parseReset(said.Error.ResetsAt.String(), now), parseReset(header.Get("Anthropic-Ratelimit-Unified-Reset"), now),
			lastReset(header, now), parseReset(said.Error.ResetsIn.String(), now), quota.ResetIn(cmp.Or(said.Error.Message, body), now))
	}
	if header.Get("Anthropic-Ratelimit-Unified-Status") == "rejected" && failed.Kind == failure.Throttled {
		failed.Kind = failure.Spent
	}
	if family, ok := strings.CutPrefix(header.Get("Anthropic-Ratelimit-Unified-Representative-Claim"), "seven_day_"); ok {
		failed.Family = family
	}
	return failed
}

// lastReset returns when all the used-up limits will have lifted. Each limit has two
// headers, whose names differ only in "Remaining" and "Reset".
func lastReset(header http.Header, now time.Time) (last time.Time) {
	for name := range header {
		if strings.Contains(name, "Ratelimit") && strings.Contains(name, "Remaining") && header.Get(name) == "0" {
			if at := parseReset(header.Get(strings.Replace(name, "Remaining", "Reset", 1)), now); at.After(last) {
				last = at
			}
		}
	}
	return last
}

// parseReset reads a wait in seconds or as "6m0s", a Unix time in seconds or
// milliseconds, or a date. It returns the zero time unless that is a plausible reset.
func parseReset(text string, now time.Time) (at time.Time) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		switch {
		case number > 1e12 && number < 1e13:
			at = time.UnixMilli(int64(number))
		case number > 1e9 && number < 1e10:
			at = time.Unix(int64(number), 0)
		case number > 0 && number < 1e9:
			at = now.Add(time.Duration(number * float64(time.Second)))
		}
	} else if wait, err := time.ParseDuration(text); err == nil {
		at = now.Add(wait)
	} else if at, err = http.ParseTime(text); err != nil {
		at, _ = time.Parse(time.RFC3339, text)
	}
	return quota.Believed(at, now)
}
