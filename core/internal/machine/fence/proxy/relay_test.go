package proxy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestARelayKeepsThePassword(t *testing.T) {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
	defer site.Close()
	users := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != basicAuth(url.UserPassword("me", "hunter2")):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			_, _ = io.WriteString(w, "reached")
		default:
			if far, err := new(net.Dialer).DialContext(r.Context(), "tcp", site.Listener.Addr().String()); err == nil {
				join(w, r, far)
			}
		}
	}))
	defer users.Close()

	var relays Relays
	defer relays.Close()
	const gateway = "https_proxy=http://hmz:made-up@127.0.0.1:1"
	env, err := relays.Replace([]string{"HTTPS_PROXY=http://me:hunter2@" + users.Listener.Addr().String(), gateway})
	if err != nil || strings.Contains(env[0], "hunter2") || env[1] != gateway {
		t.Fatalf("got %q, %v", env, err)
	}
	through, _ := url.Parse(strings.TrimPrefix(env[0], "HTTPS_PROXY="))
	get := func(address string) string {
		transport := site.Client().Transport.(*http.Transport).Clone()
		transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(through), true
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		answer, err := transport.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		return string(body)
	}
	for _, address := range []string{site.URL, users.URL} {
		if got := get(address); got != "reached" {
			t.Errorf("%s: got %q", address, got)
		}
	}
	through.User = nil
	if got := get(site.URL); got == "reached" {
		t.Error("the relay serves a client without its password")
	}
	if _, err := relays.Replace([]string{"HTTP_PROXY=http://me:hun#ter2@host"}); err == nil || strings.Contains(err.Error(), "ter2") {
		t.Errorf("got %v, want an error without the password", err)
	}
}
