package account

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"hmz.local/core/internal/agent/gateway"
)

const (
	askTimeout  = 3 * time.Second
	loadTimeout = 5 * time.Minute
)

// isLocal reports whether an address is on this machine or on a private network, as a vendor's never is.
func isLocal(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a name is no private address
	return parsed.Scheme == "http" || isLoopback(parsed.Hostname()) || ip.IsPrivate()
}

// A localServer is asked about one model.
type localServer struct {
	gateway.Upstream
	client *http.Client
	model  string
}

// servedContext asks for the size with which a model is served, never the size that it was trained for.
// It is 0 if the server does not say. known reports whether the server is of a kind that could have.
func servedContext(ctx context.Context, server gateway.Upstream, model string) (tokens int, known bool) {
	transport := server.Network.Transport()
	defer transport.CloseIdleConnections()
	s := localServer{server, &http.Client{Transport: transport, CheckRedirect: sameHost}, model}
	for _, ask := range []func(context.Context) (int, bool){s.askVLLM, s.askLlamaCpp, s.askLMStudio, s.askOllama} {
		tokens, known = ask(ctx)
		if known {
			break
		}
	}
	if tokens < leastContext || tokens > mostContext {
		return 0, known
	}
	return tokens, known
}

func (s localServer) askVLLM(ctx context.Context) (tokens int, known bool) {
	var list struct {
		Data []struct {
			ID     string
			Tokens int `json:"max_model_len"`
		}
	}
	s.get(ctx, "/v1/models", &list)
	for _, model := range list.Data {
		known = known || model.Tokens > 0
		if model.ID == s.model || len(list.Data) == 1 {
			tokens = model.Tokens
		}
	}
	return tokens, known
}

// askLlamaCpp gets the size of one slot, which is what a request has.
func (s localServer) askLlamaCpp(ctx context.Context) (tokens int, known bool) {
	var properties struct {
		Slot *struct {
			Tokens int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	s.get(ctx, "/props?model="+url.QueryEscape(s.model), &properties)
	if properties.Slot == nil {
		return 0, false
	}
	return properties.Slot.Tokens, true
}

// askLMStudio takes the smallest instance that could answer. It loads none, since that one would stay in memory.
func (s localServer) askLMStudio(ctx context.Context) (tokens int, known bool) {
	var list struct {
		Models []struct {
			Key    string
			Loaded []struct {
				ID     string
				Config struct {
					Tokens int `json:"context_length"`
				}
			} `json:"loaded_instances"`
		}
	}
	s.get(ctx, "/api/v1/models", &list)
	for _, model := range list.Models {
		known = known || model.Key != ""
		for _, instance := range model.Loaded {
			answers := instance.ID == s.model || model.Key == s.model
			if answers && (tokens == 0 || instance.Config.Tokens < tokens) {
				tokens = instance.Config.Tokens
			}
		}
	}
	return tokens, known
}

// askOllama loads the model if it must, as the CLI's first request would. Ollama settles the size only then.
func (s localServer) askOllama(ctx context.Context) (tokens int, known bool) {
	tokens, known = s.loadedInOllama(ctx)
	if !known || tokens > 0 || s.model == "" {
		return tokens, known
	}
	loading, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	noPrompt, _ := json.Marshal(map[string]any{"model": s.model, "stream": false}) // plain data
	s.call(loading, http.MethodPost, "/api/generate", noPrompt, new(struct{}))
	tokens, _ = s.loadedInOllama(ctx)
	return tokens, true
}

func (s localServer) loadedInOllama(ctx context.Context) (tokens int, known bool) {
	var list struct {
		Models []struct {
			Name   string
			Tokens int `json:"context_length"`
		}
	}
	s.get(ctx, "/api/ps", &list)
	for _, model := range list.Models {
		if strings.EqualFold(model.Name, s.model) || strings.EqualFold(model.Name, s.model+":latest") {
			tokens = model.Tokens
		}
	}
	return tokens, list.Models != nil
}

func (s localServer) get(ctx context.Context, path string, answer any) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s.call(ctx, http.MethodGet, path, nil, answer)
}

// call leaves answer empty after any fault, since each server lacks the paths of the others.
func (s localServer) call(ctx context.Context, method, path string, body []byte, answer any) {
	root := strings.TrimSuffix(s.URL, "/v1")
	request, err := http.NewRequestWithContext(ctx, method, root+path, bytes.NewReader(body))
	if err != nil {
		return
	}
	s.Sign(request.Header)
	response, err := s.client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_ = json.NewDecoder(io.LimitReader(response.Body, catalogLimit)).Decode(answer)
	}
}
