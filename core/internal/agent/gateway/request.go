package gateway

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"hmz.local/sdk/plugin"
)

const requestLimit = 256 << 20

// relayed returns the request that a relay sends on, with the CLI's own credentials.
// path is added to the server's base URL.
func (l *lease) relayed(ctx context.Context, in *http.Request, path string, body []byte) (*http.Request, error) {
	target, err := url.Parse(l.URL)
	if err != nil {
		return nil, errors.New("the server's address is no URL")
	}
	user := target.User
	target.User = nil
	target.Path = strings.TrimRight(target.Path, "/") + path
	target.RawPath = ""
	target.RawQuery = strings.Trim(target.RawQuery+"&"+in.URL.RawQuery, "&")
	out, err := forwarded(ctx, in, target, body)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Concat(keyHeaders, []string{"Cookie"}) {
		if values := in.Header.Values(name); len(values) > 0 {
			out.Header[name] = slices.Clone(values)
		}
	}
	if user != nil && out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}
	return out, nil
}

// outgoing returns the request that an account's route sends on, signed with the account's key.
func (l *lease) outgoing(ctx context.Context, in *http.Request, body []byte) (*http.Request, error) {
	target, err := l.Locate(l.Dialect, in.URL.Path)
	if err != nil {
		return nil, err
	}
	query := in.URL.Query()
	maps.Copy(query, target.Query())
	target.RawQuery = query.Encode()
	out, err := forwarded(ctx, in, target, body)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(out.Header, func(_ string, values []string) bool { return strings.Contains(strings.Join(values, ""), l.token) })
	l.Sign(out.Header)
	return out, nil
}

// forwarded returns the CLI's request for another address, with no credential.
func forwarded(ctx context.Context, in *http.Request, target *url.URL, body []byte) (*http.Request, error) {
	out, err := http.NewRequestWithContext(ctx, in.Method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, values := range in.Header {
		if crosses(in.Header, name) {
			out.Header[name] = values
		}
	}
	out.Header.Set("Accept-Encoding", "identity") // compression would delay the pieces of a stream
	return out, nil
}

// crosses reports whether a header is passed on, in either direction. Headers about one
// connection or its encoding are not, nor are credentials, nor any that could reroute a request.
func crosses(header http.Header, name string) bool {
	name = strings.ToLower(name)
	switch name {
	case "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "content-length", "content-encoding",
		"authorization", "x-api-key", "api-key", "cookie", "set-cookie",
		"location", "alt-svc", "forwarded", "x-http-method-override", "x-original-url", "x-rewrite-url":
		return false
	}
	for listed := range strings.SplitSeq(header.Get("Connection"), ",") {
		if strings.EqualFold(strings.TrimSpace(listed), name) {
			return false
		}
	}
	return !strings.HasPrefix(name, "proxy-") && !strings.HasPrefix(name, "x-forwarded-")
}

// decompress refuses an unknown encoding, since such a body could be neither metered nor masked.
func decompress(header http.Header, body io.Reader) (io.Reader, error) {
	switch encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	default:
		return nil, fmt.Errorf("its encoding is %q, and only gzip and deflate can be metered", encoding)
	}
}

func readBody(r *http.Request) ([]byte, error) {
	tooLarge := fmt.Errorf("it is over the limit of %d MiB", requestLimit>>20)
	if r.ContentLength > requestLimit {
		return nil, tooLarge
	}
	plain, err := decompress(r.Header, r.Body)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(plain, requestLimit+1))
	if len(body) > requestLimit {
		return nil, tooLarge
	}
	return body, err
}

// terms are the parts of a request that set its price.
type terms struct{ model, tier string }

// countable returns the terms that a request asks for, and its body, changed if
// need be so that the answer will count its tokens.
func countable(dialect plugin.Dialect, body []byte) (asked terms, changed []byte, err error) {
	var fields map[string]json.RawMessage // a struct would match keys in any case, such as "Model", which the server does not
	if err := json.Unmarshal(body, &fields); err != nil {
		return terms{}, nil, errors.New("it is not a JSON object")
	}
	_ = json.Unmarshal(fields["model"], &asked.model) // a malformed model is left for the server to refuse
	if dialect != plugin.AnthropicMessages {          // Anthropic's tier is read from the answer's usage instead
		_ = json.Unmarshal(fields["service_tier"], &asked.tier)
	}
	if dialect == plugin.OpenAIResponses && string(fields["background"]) == "true" {
		return terms{}, nil, errors.New("an answer made in the background cannot be metered")
	}
	if dialect != plugin.ChatCompletions || string(fields["stream"]) != "true" {
		return asked, body, nil
	}
	var options map[string]any
	_ = json.Unmarshal(fields["stream_options"], &options) // absent or malformed options are replaced
	if options == nil {
		options = map[string]any{}
	}
	if options["include_usage"] == true {
		return asked, body, nil
	}
	options["include_usage"] = true
	if fields["stream_options"], err = json.Marshal(options); err != nil {
		return terms{}, nil, err
	}
	changed, err = json.Marshal(fields)
	return asked, changed, err
}

// google is Google's API. No account uses it, so only a relay passes it.
const google plugin.Dialect = "generate-content"

// A billing says what an answer costs.
type billing int

const (
	free billing = iota
	// extra is a tool that the server runs, such as one that draws. Its answer may count tokens.
	extra
	// search is a web search by the server, which has a fee for each request.
	search
	// billed is a model's answer, which must count its tokens.
	billed
)

// A call is a kind of request that the gateway passes.
type call struct {
	dialect plugin.Dialect
	billing billing
}

const listModels = "GET /models"

// calls are the requests that the gateway passes, by method and path, without the API's version.
var calls = map[string]call{
	"POST /messages":               {plugin.AnthropicMessages, billed},
	"POST /messages/count_tokens":  {plugin.AnthropicMessages, free},
	"POST /responses":              {plugin.OpenAIResponses, billed},
	"POST /responses/compact":      {plugin.OpenAIResponses, billed},
	"POST /responses/input_tokens": {plugin.OpenAIResponses, free},
	"POST /alpha/search":           {plugin.OpenAIResponses, search},
	"POST /images/generations":     {plugin.OpenAIResponses, extra},
	"POST /images/edits":           {plugin.OpenAIResponses, extra},
	"POST /chat/completions":       {plugin.ChatCompletions, billed},

	"POST /models/*:generateContent":       {google, billed},
	"POST /models/*:streamGenerateContent": {google, billed},
	"POST /models/*:countTokens":           {google, free},

	listModels:      {},
	"GET /models/*": {},
	"GET /api-key":  {}, // xAI's, which says whether the key works
}

// accountCall looks a request up for an account's route, which passes only its own dialect under /v1.
func accountCall(dialect plugin.Dialect, r *http.Request) (call, bool) {
	path, versioned := strings.CutPrefix(r.URL.EscapedPath(), "/v1/")
	line := r.Method + " /" + path
	found, known := calls[line]
	return found, versioned && known && (found.dialect == dialect || line == listModels)
}

var (
	// version matches what a CLI may put between its base URL and a call's path.
	version = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(/api|/openai)?(/v\d\w*)?(/deployments/\w[\w.-]*)?`)
	})
	modelInPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/models/(\w[\w.-]*)`) })
)

// relayedCall looks a request up for a relay, which passes any dialect. model is set if the path names one.
func relayedCall(method, path string) (found call, model string, known bool) {
	path = version().ReplaceAllString(path, "")
	if match := modelInPath().FindStringSubmatch(path); match != nil {
		model = match[1]
		path = "/models/*" + path[len(match[0]):]
	}
	found, known = calls[method+" "+path]
	return found, model, known
}

// isUnder reports whether a path is below one of the prefixes. It refuses what a server might decode to another path.
func isUnder(path string, prefixes []string) bool {
	plain := !strings.ContainsAny(path, `%\;`) && !strings.Contains(path, "..")
	return plain && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
