// Package testmodel is a scripted model on loopback, so that real coding-agent
// CLIs can run with no vendor, key or network.
//
// It speaks Anthropic Messages, OpenAI Responses, Chat Completions and the Gemini
// API, streamed or not.
// A [Script] decides each answer; the default is [Obey], which follows
// directives in the prompt. Every answer costs [InputTokens] and [OutputTokens],
// unless its [Reply] says otherwise.
package testmodel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// What one answer costs.
const (
	InputTokens  = 1000
	OutputTokens = 100
)

// A Model is the scripted model as an [http.Handler]. The zero value follows
// [Obey]. It is safe for concurrent use.
type Model struct {
	mu       sync.Mutex // guards all fields
	script   Script
	requests []Request
	tokens   Tokens
}

// Tokens is the model's own count of what it has served.
type Tokens struct{ Input, Output int64 }

// SetScript makes script decide the answers from now on.
func (m *Model) SetScript(script Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = script
}

// Requests returns every request for an answer so far, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Tokens returns the sum over all answers so far. An error costs nothing.
func (m *Model) Tokens() Tokens {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens
}

// A dialect translates one API to and from the neutral types.
type dialect struct {
	decode func(body []byte) (Request, error)
	// encode returns the answer as one document, and as a stream of events.
	encode func(model string, reply Reply) (whole object, events []object)
	// trailer closes a stream.
	trailer string
}

type object = map[string]any

// ServeHTTP picks the dialect by the last element of the path.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	last := path.Base(r.URL.Path)
	if model, verb, _ := strings.Cut(last, ":"); verb == "generateContent" || verb == "streamGenerateContent" {
		decode := func(body []byte) (Request, error) { return decodeGemini(body, model, verb != "generateContent") }
		m.answer(w, r, dialect{decode: decode, encode: encodeGemini})
		return
	}
	switch last {
	case "messages":
		m.answer(w, r, dialect{decode: decodeMessages, encode: encodeMessages})
	case "responses":
		m.answer(w, r, dialect{decode: decodeResponses, encode: encodeResponses})
	case "completions":
		m.answer(w, r, dialect{decode: decodeChat, encode: encodeChat, trailer: "data: [DONE]\n\n"})
	case "count_tokens":
		writeJSON(w, http.StatusOK, object{"input_tokens": InputTokens})
	case "models":
		writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{{"id": "mock-1", "object": "model"}}})
	default:
		writeError(w, Reply{Status: http.StatusNotFound, Text: "no such path"})
	}
}

func (m *Model) answer(w http.ResponseWriter, r *http.Request, d dialect) {
	request, err := readRequest(r, d)
	if err != nil {
		writeError(w, Reply{Status: http.StatusBadRequest, Text: err.Error()})
		return
	}
	reply := m.record(request)(request)
	if !reply.wait(r.Context()) {
		return
	}
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	if reply.Shell != "" {
		reply.Call = shellCall(request.Tools, reply.Shell)
		if reply.Call == nil {
			reply.Text = "no shell tool was offered"
		}
	}
	if reply.Status != 0 && reply.Status != http.StatusOK {
		writeError(w, reply)
		return
	}
	if reply.Call != nil {
		reply.namespace = request.namespaces[reply.Call.Name]
	}
	m.charge()
	whole, events := d.encode(request.Model, reply)
	if request.Stream {
		writeStream(w, events, d.trailer)
	} else {
		writeJSON(w, http.StatusOK, whole)
	}
}

func readRequest(r *http.Request, d dialect) (Request, error) {
	var body json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return Request{}, fmt.Errorf("the body is not JSON: %w", err)
	}
	request, err := d.decode(body)
	request.Path, request.Body = r.URL.Path, body
	request.Key = cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	return request, err
}

// record keeps the request, and returns the script that is to answer it.
func (m *Model) record(request Request) Script {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if m.script == nil {
		return Obey
	}
	return m.script
}

func (m *Model) charge() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tokens.Input += InputTokens
	m.tokens.Output += OutputTokens
}

// wait reports whether the client is still there when the reply is due.
func (r Reply) wait(ctx context.Context) bool {
	if r.Gate != nil {
		select {
		case <-r.Gate:
		case <-ctx.Done():
		}
	}
	select {
	case <-time.After(r.Delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Server is a [Model] that listens on a loopback port.
type Server struct {
	Model
	// URL is "http://127.0.0.1:<port>". OpenAI's clients want "/v1" after it.
	URL    string
	server http.Server
}

// Start serves a new model until [Server.Close].
func Start() (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the scripted model: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String()}
	s.server.Handler, s.server.ReadHeaderTimeout = &s.Model, time.Minute
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// Close stops listening and drops the requests that are still waiting.
func (s *Server) Close() { _ = s.server.Close() }

// The functions that write a reply ignore a failed write, which means that the client has left.

func writeJSON(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(marshal(document))
}

func writeStream(w http.ResponseWriter, events []object, trailer string) {
	var frames bytes.Buffer
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(&frames, "event: %s\n", name)
		}
		fmt.Fprintf(&frames, "data: %s\n\n", marshal(event))
	}
	frames.WriteString(trailer)
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = frames.WriteTo(w)
}

var errorTypes = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	403: "permission_error",
	404: "not_found_error",
	429: "rate_limit_error",
	529: "overloaded_error",
}

// writeError sends a body that the clients of every dialect can read.
func writeError(w http.ResponseWriter, reply Reply) {
	if reply.Body != "" {
		w.WriteHeader(reply.Status)
		_, _ = w.Write([]byte(reply.Body))
		return
	}
	writeJSON(w, reply.Status, object{"type": "error", "error": object{
		"type":    cmp.Or(errorTypes[reply.Status], "api_error"),
		"message": cmp.Or(reply.Text, "scripted failure"),
	}})
}

// marshal panics on a script's mistake, such as Arguments that are not JSON.
func marshal(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("testmodel: the reply is not JSON: %v", err))
	}
	return data
}

// newID is unique across servers, since a conversation may move between them.
func newID(prefix string) string { return prefix + rand.Text() }

// with returns a copy of base that has the fields of changes.
func with(base, changes object) object {
	changed := maps.Clone(base)
	maps.Copy(changed, changes)
	return changed
}
