package update

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const maxRedirects = 10

// A source is a file, here or on a server. No error repeats its URL, which may hold a token.
type source struct{ url *url.URL }

func sourceOf(text string) (source, error) {
	if !strings.Contains(text, "://") {
		path, err := filepath.Abs(text)
		return source{&url.URL{Scheme: "file", Path: path}}, err
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return source{}, errors.New("its address is not a URL")
	}
	return source{parsed}, nil
}

func (p source) local() bool { return p.url.Scheme == "file" }

// resolve follows a reference in the file at p.
func (p source) resolve(reference string) (source, error) {
	parsed, err := p.url.Parse(reference)
	if err != nil {
		return source{}, errors.New("the feed's address for the archive is not a URL")
	}
	found := source{parsed}
	if found.local() && !p.local() {
		return source{}, errors.New("a feed on a server may not name a file on this machine")
	}
	return found, nil
}

func (p source) open(ctx context.Context) (io.ReadCloser, error) {
	if p.local() {
		if info, err := os.Stat(p.url.Path); err == nil && !info.Mode().IsRegular() { // a pipe would block for ever
			return nil, fmt.Errorf("%s is not a file", p.url.Path)
		}
		return os.Open(p.url.Path)
	}
	if err := checkTransport(p.url); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url.String(), nil)
	if err != nil {
		return nil, errors.New("its address is not a URL")
	}
	request.Header.Set("Accept-Encoding", "identity") // otherwise net/http may decompress the archive, and its checksum would differ
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		next.Header.Del("Referer")
		return checkTransport(next.URL)
	}}
	answer, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err
	} else if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		answer.Body.Close()
		return nil, fmt.Errorf("%s answered %d", answer.Request.URL.Host, answer.StatusCode)
	}
	return answer.Body, nil
}

// checkTransport refuses what a stranger on the network could rewrite, checksum and all.
func checkTransport(address *url.URL) error {
	ip, _ := netip.ParseAddr(address.Hostname())
	switch {
	case address.Scheme == "https":
	case address.Scheme != "http":
		return fmt.Errorf("%.20q is not https", address.Scheme)
	case !ip.IsLoopback() && !strings.EqualFold(address.Hostname(), "localhost"):
		return fmt.Errorf("plain http is only for the loopback, and %s needs https", address.Hostname())
	}
	return nil
}
