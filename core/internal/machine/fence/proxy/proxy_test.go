package proxy

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	hosts := []string{"api.example.test", "*.cdn.test", "db.test:5432", "[::1]:8080"}
	for address, want := range map[string]bool{
		"api.example.test:443": true, "API.Example.test.:80": true, "a.b.cdn.test:443": true, "db.test:5432": true, "[::1]:8080": true,
		"api.example.test:22": false, "xapi.example.test:443": false, "api.example.test.other.test:443": false,
		"cdn.test:443": false, "xcdn.test:443": false, "db.test:443": false, ":443": false, "api.example.test": false,
		"[other.test:443;.cdn.test]:443": false, "other.test／.cdn.test:443": false,
	} {
		if _, got := Match(hosts, address); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestAWildcardOpensNothingLocal(t *testing.T) {
	for address, want := range map[string]error{"127.0.0.1:80": errLocal, "[fe80::1%lo]:80": errLocal, "0.0.0.0:80": errLocal, "192.0.2.1:443": nil} {
		if got := refuseLocal("tcp", address, nil); (got == nil) != (want == nil) {
			t.Errorf("%s: got %v", address, got)
		}
	}
}

func TestOnlyNamedHostsPass(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		open, shut := start(hello), start(hello)
		defer open.Close()
		defer shut.Close()
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		blocked := make(chan string, 1)
		go Exit{Hosts: []string{open.Listener.Addr().String()}, Blocked: func(host string) { blocked <- host }}.Serve(t.Context(), listener)
		client := open.Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})
		get := func(address string) string {
			response, err := client.Get(address)
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return response.Status + " " + string(body)
		}
		if got := get(open.URL); got != "200 OK hello" {
			t.Errorf("%s gave %s", open.URL, got)
		}
		if got := get(shut.URL); !strings.Contains(got, "Forbidden") || <-blocked != shut.Listener.Addr().String() {
			t.Errorf("%s gave %s", shut.URL, got)
		}
	}
}
