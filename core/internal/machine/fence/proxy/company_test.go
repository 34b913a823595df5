package proxy

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const password = "hunter2"

// A company has a proxy that leads every name to one site. The site's certificate is good for *.example.com.
type company struct {
	proxy, site *httptest.Server

	mu    sync.Mutex
	asked []string
}

func newCompany(t *testing.T, start func(http.Handler) *httptest.Server) *company {
	c := &company{site: httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))}
	c.proxy = start(c)
	t.Cleanup(c.site.Close)
	t.Cleanup(c.proxy.Close)
	return c
}

func (c *company) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	c.asked = append(c.asked, r.Host)
	c.mu.Unlock()
	given := r.Header.Get("Proxy-Authorization")
	switch {
	case given != basicAuth(url.UserPassword("me", password)):
		w.WriteHeader(http.StatusProxyAuthRequired)
	case strings.HasPrefix(r.Host, "banned."):
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "your request had ", given)
	case r.Method != http.MethodConnect:
		fmt.Fprint(w, "reached")
	default:
		if far, err := new(net.Dialer).DialContext(r.Context(), "tcp", c.site.Listener.Addr().String()); err == nil {
			join(w, r, far)
		}
	}
}

func (c *company) url(password string) string {
	return strings.Replace(c.proxy.URL, "://", "://me:"+password+"@", 1)
}

// ask sends one request through an exit, and returns the answer or the error.
func (c *company) ask(t *testing.T, exit Exit, method, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go exit.Serve(t.Context(), listener)
	transport := c.site.Client().Transport.(*http.Transport).Clone()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})
	request, _ := http.NewRequestWithContext(t.Context(), method, address, nil)
	answer, err := transport.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return strings.TrimSpace(string(body))
}

func TestTheAllowListHoldsThroughACompanysProxy(t *testing.T) {
	lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host == "home.example.com" {
			return []netip.Addr{netip.MustParseAddr("::ffff:127.0.0.1")}, nil
		}
		return nil, errors.New("only the proxy knows it")
	}
	t.Cleanup(func() { lookUp = net.DefaultResolver.LookupNetIP })
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		c := newCompany(t, start)
		authority := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.site.Certificate().Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		shell := map[string]string{"all_proxy": c.url(password), "NODE_EXTRA_CA_CERTS": authority}
		exit := Exit{Hosts: []string{"example.com", "*.example.com"}, Network: NetworkOf(func(name string) string { return shell[name] }, "")}
		for request, want := range map[string]string{
			"GET https://example.com":       "reached",
			"GET http://example.com":        "reached",
			"GET https://a.example.com":     "reached",
			"GET https://other.test":        "Forbidden",
			"GET https://example.com:22":    "Forbidden",
			"GET http://other.test":         "hmz's fence does not let this role reach other.test:80",
			"GET https://home.example.com":  "Bad Gateway",
			"GET http://banned.example.com": "Forbidden",
			"TRACE http://example.com":      "TRACE is not passed on",
		} {
			method, address, _ := strings.Cut(request, " ")
			got := c.ask(t, exit, method, address)
			if got != want {
				t.Errorf("%s: got %q, want %q", request, got, want)
			}
		}
		slices.Sort(c.asked)
		if want := []string{"a.example.com:443", "banned.example.com", "example.com", "example.com:443"}; !slices.Equal(c.asked, want) {
			t.Errorf("the company's proxy was asked for %q, want %q", c.asked, want)
		}
	}
}

func TestAProxyThatFailsIsNamedWithoutItsPassword(t *testing.T) {
	c := newCompany(t, httptest.NewServer)
	gone := newCompany(t, httptest.NewServer)
	gone.proxy.Close()
	for _, test := range []struct{ proxy, address, want string }{
		{c.url("hunter3"), "https://example.com", "wants a user and a password"},
		{c.url("hunter3"), "http://example.com", "wants a user and a password"},
		{c.url(password), "https://banned.example.com", "answered 403 Forbidden"},
		{gone.url(password), "https://example.com", "does not answer"},
		{c.url("hunter#2"), "https://example.com", "HTTPS_PROXY: it is not the URL"},
		{c.url("12/hunter"), "http://example.com", "HTTP_PROXY: it is not the URL"},
	} {
		failed := make(chan string, 1)
		exit := Exit{
			Hosts: []string{"example.com", "banned.example.com"}, Network: Network{HTTPSProxy: test.proxy, HTTPProxy: test.proxy},
			Failed: func(text string) { failed <- text },
		}
		got := c.ask(t, exit, http.MethodGet, test.address)
		if len(failed) == 0 {
			t.Fatalf("%+v: nobody was told; the client got %q", test, got)
		}
		if told := <-failed; !strings.Contains(told, test.want) || strings.Contains(told+got, "hunter") {
			t.Errorf("%+v: the user was told %q, and the client %q", test, told, got)
		}
	}
}

func TestNoProxy(t *testing.T) {
	network := Network{HTTPSProxy: "proxy.test:3128", NoProxy: ".inside.test one.test:8443, 192.0.2.0/24"}
	for host, want := range map[string]bool{
		"a.inside.test:443": false, "one.test:8443": false, "192.0.2.7:443": false, "localhost:443": false, "127.0.0.1:443": false,
		"one.test:443": true, "outside.test:443": true,
	} {
		via, err := network.proxyFor(&url.URL{Scheme: "https", Host: host})
		if err != nil || (via != nil) != want {
			t.Errorf("%s goes by %v, %v", host, via, err)
		}
	}
}

func FuzzParseProxy(f *testing.F) {
	for _, seed := range []string{"host:1", "socks5://me:pw@host", "http://me:12/34@host", "http://me:a#b@host", "://", "ftp://host"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		via, err := parseProxy(value)
		if err != nil && !errors.Is(err, errNoProxyURL) {
			t.Fatalf("the error %q may repeat the value", err)
		}
		if err == nil && (via.Hostname() == "" || strings.Contains(value, "@") && via.User == nil) {
			t.Fatalf("%q was read as %#v", value, via)
		}
	})
}
