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
	"strings"

	"hmz.local/sdk/plugin"
)

const requestLimit = 256 << 20

// outgoing returns the request to send in place of the CLI's.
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
	out.Header.Set("Accept-Encoding", "identity") // a compressor holds a stream back
	return out, nil
}

// crosses reports whether a header passes the gateway, either way. Those of one
// connection or encoding do not, nor do credentials, nor any that would reroute.
func crosses(header http.Header, name string) bool {
	switch name = strings.ToLower(name); name {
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

// decompress refuses what it cannot read, since that could be neither metered nor masked.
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

// terms are what sets the price of a request.
type terms struct{ model, tier string }

// countable returns the terms that a request asks for, and a body whose answer
// will say what it used.
func countable(dialect plugin.Dialect, body []byte) (asked terms, changed []byte, err error) {
	var fields map[string]json.RawMessage // not a struct, which would also match "Model"
	if err := json.Unmarshal(body, &fields); err != nil {
		return terms{}, nil, errors.New("it is not a JSON object")
	}
	_ = json.Unmarshal(fields["model"], &asked.model) // the server judges a bad one
	if dialect != plugin.AnthropicMessages {          // whose usage names the speed
		_ = json.Unmarshal(fields["service_tier"], &asked.tier)
	}
	if dialect == plugin.OpenAIResponses && string(fields["background"]) == "true" {
		return terms{}, nil, errors.New("an answer made in the background cannot be metered")
	}
	if dialect != plugin.ChatCompletions || string(fields["stream"]) != "true" {
		return asked, body, nil
	}
	var options map[string]any
	if _ = json.Unmarshal(fields["stream_options"], &options); options == nil {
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
