package account

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
)

const (
	askTimeout  = 3 * time.Second
	loadTimeout = 5 * time.Minute
)

// isLocal reports whether an address is plain http, loopback or private. No vendor's is.
func isLocal(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname()) // a host name gives the zero address, which is not private
	return parsed.Scheme == "http" || isLoopback(parsed.Hostname()) || ip.IsPrivate()
}

// A localServer asks a server for the context size of one model. Each ask method tries one kind of server's API.
type localServer struct {
	gateway.Upstream
	client *http.Client
	model  string
}

// servedContext returns the context size with which a model is served, which may be less than it
// was trained for, or 0 if the server does not say. known reports whether its kind was recognised.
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

// askLMStudio returns the smallest size among the model's loaded instances. It loads
// none, because an instance that hmz loaded would stay in memory.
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

// askOllama loads the model if need be, as the CLI's first request would. Ollama picks the size only then.
func (s localServer) askOllama(ctx context.Context) (tokens int, known bool) {
	tokens, known = s.loadedInOllama(ctx)
	if !known || tokens > 0 || s.model == "" {
		return tokens, known
	}
	loading, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	noPrompt, _ := json.Marshal(map[string]any{"model": s.model, "stream": false}) // these types cannot fail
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

// call decodes a response into answer. It ignores errors, since each kind of server lacks the others' paths.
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

// errRefused is wrapped when a server turns the key down.
var errRefused = errors.New("refused the key")

// serverModels asks a server for its models, which costs nothing. Its errors
// leave out what the server said, since that may repeat the key.
func serverModels(ctx context.Context, dialect plugin.Dialect, server gateway.Upstream) ([]string, error) {
	address, err := server.Locate(dialect, "/v1/models")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	server.Sign(request.Header)
	if dialect == plugin.AnthropicMessages {
		request.Header.Set("Anthropic-Version", "2023-06-01")
		request.URL.RawQuery = "limit=1000" // Anthropic's default page has only 20 models
	}
	transport := server.Network.Transport()
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, CheckRedirect: sameHost}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w; check the URL, and that the server is running", server.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%s %w (%d)", server.URL, errRefused, response.StatusCode)
	default:
		return nil, fmt.Errorf("%s answered %d: %w", address, response.StatusCode, errNoList)
	}
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(response.Body, catalogLimit)).Decode(&list) != nil || len(list.Data) == 0 {
		return nil, fmt.Errorf("%s answered with no models in its first %d MiB: %w", address, catalogLimit>>20, errNoList)
	}
	var names []string
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names, nil
}

// errNoList is wrapped when a server answers but has no list of models, which is common.
var errNoList = errors.New("check the URL, or name the models with `hmz account update --models`")

// sameHost allows only a few redirects, and none that would take the key to another host.
func sameHost(next *http.Request, earlier []*http.Request) error {
	const most = 5
	if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(earlier) > most {
		return errors.New("it redirects to another host, or without end")
	}
	return nil
}

// Try asks the account's server for its models, which costs nothing, and describes the result.
func (l Launch) Try(ctx context.Context, listing adapter.Listing) (string, error) {
	if l.server == nil {
		return "its sign-in was not tried, since only the CLI can use it", nil
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	names, err := l.askServer(ctx, listing)
	switch {
	case errors.Is(err, errNoList):
		return l.server.URL + " answers but lists no models, so the key was not tried", nil
	case errors.Is(err, errRefused) && l.Name != "" && l.Name != Shell:
		return "", fmt.Errorf("%w; give another with `hmz account update %s@%s --key`", err, listing.Name, l.Name)
	case err != nil:
		return "", err
	}
	return fmt.Sprintf("%s lists %d models", l.server.URL, len(names)), nil
}

// askServer asks the account's server for its models, and records whether the server refused the key.
func (l Launch) askServer(ctx context.Context, listing adapter.Listing) ([]string, error) {
	names, err := serverModels(ctx, listing.Manifest.Dialect, *l.server)
	payer := quota.Payer{CLI: listing.Name, Account: l.Name, Key: l.KeyID()}
	if errors.Is(err, errRefused) {
		payer.Refuse(time.Now())
	} else if err == nil {
		payer.Accept()
	}
	return names, err
}

// A context's size, in tokens, is plausible only between these.
const (
	leastContext = 256
	mostContext  = 100_000_000
)

// SetContext sets how many tokens the account's models hold, from a text such as 32768 or 64k. "" clears it.
func (a *Account) SetContext(m plugin.Manifest, text string) error {
	if text == "" {
		a.Context = 0
		return nil
	}
	if !m.Context.CanTell() {
		return fmt.Errorf("hmz knows no way to tell %s the size of a context; leave out --context, and give it in the CLI's own settings", a.CLI)
	}
	digits := strings.ToLower(strings.TrimSpace(text))
	if thousands, short := strings.CutSuffix(digits, "k"); short {
		digits = thousands + "000"
	}
	tokens, err := strconv.Atoi(digits)
	if err != nil || tokens < leastContext || tokens > mostContext {
		return fmt.Errorf("--context %.40q is no size of a context; give from %d to %d tokens, such as 32768 or 64k", text, leastContext, mostContext)
	}
	a.Context = tokens
	return nil
}

// A contextSize is the size that an account states, or 0. The copies of one launch share it.
type contextSize struct {
	stated int
	told   sync.Map // the notes that the user has been given
}

// WithContext returns the launch with the variables and arguments that tell the CLI how many
// tokens the model holds. Unless the account states that, it asks a local server on every call,
// since the server may have reloaded the model. here says that the CLI runs on this machine.
// tell is given each note only once.
func (l Launch) WithContext(ctx context.Context, listing adapter.Listing, model string, here bool, tell func(string)) Launch {
	how := listing.Manifest.Context
	if l.context == nil || !how.CanTell() {
		return l
	}
	tokens := l.context.stated
	note := ""
	byVariable := settings.Environ(l.Vars)[how.Variable] != ""
	// To a CLI that goes direct from another machine, a local address means another server.
	if tokens == 0 && !byVariable && l.server != nil && isLocal(l.server.URL) && (here || l.Upstream != nil) {
		var known bool
		tokens, known = servedContext(ctx, *l.server, model)
		if known || l.server.Key == "" { // an unknown server with a key may be a proxy for a model that the CLI knows
			note = l.contextNote(listing, cmp.Or(model, "its model"), tokens)
		}
	}
	if _, told := l.context.told.LoadOrStore(note, true); !told && note != "" && ctx.Err() == nil {
		tell(note)
	}
	if tokens == 0 {
		return l
	}
	return l.sized(how, tokens)
}

func (l Launch) sized(how plugin.ContextSize, tokens int) Launch {
	const answersShare = 8 // an answer may take an eighth of the context
	answer := tokens / answersShare
	if how.AnswerVariable != "" && answer < how.Answer && settings.Environ(l.Vars)[how.AnswerVariable] == "" {
		l.Vars = append(slices.Clip(l.Vars), how.AnswerVariable+"="+strconv.Itoa(answer))
	}
	size := strconv.Itoa(tokens)
	if how.Variable != "" {
		l.Vars = append(slices.Clip(l.Vars), how.Variable+"="+size)
	}
	for _, arg := range how.Args {
		l.Args = append(slices.Clip(l.Args), strings.ReplaceAll(arg, plugin.TokensPlaceholder, size))
	}
	return l
}

func (l Launch) contextNote(listing adapter.Listing, model string, tokens int) string {
	host, least := l.server.Host(), listing.Manifest.Context.Least
	switch {
	case tokens == 0:
		return fmt.Sprintf("%s does not say how many tokens %s holds, so %s may overrun it; load the model first, or state the size with `hmz account update %[3]s@%[4]s --context TOKENS`",
			host, model, listing.Name, l.Name)
	case tokens < least:
		return fmt.Sprintf("%s serves %s with a context of only %d tokens, and %s needs about %d; raise it in the server's settings", host, model, tokens, listing.Name, least)
	}
	return fmt.Sprintf("%s serves %s with a context of %d tokens, which %s keeps to", host, model, tokens, listing.Name)
}
