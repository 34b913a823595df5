// Package vendormock stands in for Anthropic's and OpenAI's servers, so that real
// claude and codex can run under a made-up subscription or key.
//
// It is an HTTPS proxy on loopback that answers for every host by itself, with a
// throwaway certificate authority. It never dials out.
//
//	vendor := vendormock.Start(t)
//	p.Env = append(p.Env, vendor.Env()...)
//	vendor.SignInClaude(p.Home, "")
package vendormock

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"hmz.local/sdk/plugin/testmodel"
)

// A Vendor is the servers of both vendors. It is safe for concurrent use.
type Vendor struct {
	// Model answers each request for a model that has a good token or any API key.
	Model testmodel.Model

	t      testing.TB
	proxy  *proxy
	tokens tokens
	mail   mailbox
	// refreshing keeps a new pair of tokens the latest until it is on its plan.
	refreshing sync.Mutex

	mu       sync.Mutex // guards the rest
	routes   map[string]http.HandlerFunc
	requests []Request
}

// A Request is one that reached the vendor.
type Request struct {
	Method, Host, Path string
	Header             http.Header
	Body               []byte // decompressed
}

type object = map[string]any

// Start serves until the test ends.
func Start(t testing.TB) *Vendor {
	t.Helper()
	v := &Vendor{t: t, routes: map[string]http.HandlerFunc{}}
	v.routeAnthropic()
	v.routeOpenAI()
	v.proxy = startProxy(t, http.HandlerFunc(v.serve))
	return v
}

// Env returns the variables that send hmz and the CLIs to the mock, and have them trust it.
func (v *Vendor) Env() []string {
	return []string{
		"HTTPS_PROXY=" + v.proxy.url, "NO_PROXY=localhost,127.0.0.1,::1",
		"NODE_EXTRA_CA_CERTS=" + v.proxy.authorityFile, "SSL_CERT_FILE=" + v.proxy.authorityFile,
	}
}

// Handle answers for a host and path, such as "api.openai.com/v1/models", in place of
// the mock's own answer. A path that ends in a slash stands for all below it.
func (v *Vendor) Handle(hostAndPath string, handler http.HandlerFunc) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.routes[hostAndPath] = handler
}

// Requests returns all so far, oldest first.
func (v *Vendor) Requests() []Request {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.requests)
}

func (v *Vendor) serve(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	host := strings.TrimSuffix(r.Host, ":443")
	v.mu.Lock()
	v.requests = append(v.requests, Request{Method: r.Method, Host: host, Path: r.URL.Path, Header: r.Header, Body: body})
	handler := v.route(host + r.URL.Path)
	v.mu.Unlock()
	if r.Header.Get("Upgrade") != "" { // codex then goes on without a WebSocket
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	}
	handler(w, r)
}

// route returns the handler with the longest match. It runs with v.mu held.
func (v *Vendor) route(target string) http.HandlerFunc {
	best := ""
	for route := range v.routes {
		matches := route == target || strings.HasSuffix(route, "/") && strings.HasPrefix(target, route)
		if matches && len(route) > len(best) {
			best = route
		}
	}
	if best == "" {
		return http.NotFound
	}
	return v.routes[best]
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "zstd" {
		return io.ReadAll(r.Body)
	}
	decoder, err := zstd.NewReader(r.Body, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return io.ReadAll(decoder)
}

// askModel passes a request to the scripted model.
func (v *Vendor) askModel(w http.ResponseWriter, r *http.Request) {
	plan := v.tokens.planOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if plan != nil && (strings.HasSuffix(r.URL.Path, "/messages") || strings.HasSuffix(r.URL.Path, "/responses")) {
		body, _ := io.ReadAll(r.Body) // it is in memory
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !plan.admit(w, r, body) {
			return
		}
	}
	v.Model.ServeHTTP(w, r)
}

// signedIn refuses a request that has no key, or a token that is no longer good.
func (v *Vendor) signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if bearer == "" && r.Header.Get("X-Api-Key") == "" || v.tokens.isStale(bearer) {
			problem := object{"type": "authentication_error", "code": "token_expired", "message": "The token has expired."}
			writeJSON(w, http.StatusUnauthorized, object{"type": "error", "error": problem})
			return
		}
		next(w, r)
	}
}

// always answers with one document.
func always(document object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, document) }
}

func writeJSON(w http.ResponseWriter, status int, document any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(document) // the client may have gone
}
