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
	"slices"
	"strings"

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
	var fields map[string]json.RawMessage // not a struct, which would also match "Model"
	if err := json.Unmarshal(body, &fields); err != nil {
		return terms{}, nil, errors.New("it is not a JSON object")
	}
	_ = json.Unmarshal(fields["model"], &asked.model) // the server judges a bad one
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
