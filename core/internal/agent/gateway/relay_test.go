package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/core/internal/machine/fence/proxy"
)

const token = "hmz-made-up-token"

// echo answers with the path, and with whether each header had the key, since the gateway masks the key itself.
func echo(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %t %t", r.URL.RequestURI(), r.Header.Get("X-Api-Key") == key, strings.Contains(r.Header.Get("X-Note"), key))
}

func started(t *testing.T) *Gateway {
	t.Helper()
	g, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// post returns the status and the answer, or the error.
func post(t *testing.T, via *http.Transport, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"X-Api-Key": {token}, "X-Note": {token}}
	answer, err := via.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return fmt.Sprintf("%d %s", answer.StatusCode, text)
}

func TestARelayGivesTheKeyOnlyToTheModelsAPI(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	address, release := started(t).Relay(Route{Upstream: Upstream{
		URL: server.URL + "/team/", Swaps: []Swap{{Token: token, Key: key}}, Services: []string{"/api/"},
	}})
	for path, want := range map[string]string{
		"/v1/messages?beta=true":                        "200 /team/v1/messages?beta=true true false",
		"/chat/completions":                             "200 /team/chat/completions true false",
		"/v1beta/models/gemini-3:streamGenerateContent": "200 /team/v1beta/models/gemini-3:streamGenerateContent true false",
		"/api/settings":                                 "200 /team/api/settings true false",
		"/v1/messages/batches":                          "404",
		"/v1/organizations/api_keys":                    "404",
		"/api/../v1/files":                              "404",
		"/api/%2e%2e/v1/files":                          "404",
	} {
		if got := post(t, new(http.Transport), address+path); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	release()
	if got := post(t, new(http.Transport), address+"/v1/messages"); !strings.HasPrefix(got, "401") {
		t.Errorf("after its session, the address gave %q", got)
	}
}

func TestAProxyGivesTheKeyOnlyToItsOwnServer(t *testing.T) {
	server, other := httptest.NewTLSServer(http.HandlerFunc(echo)), httptest.NewTLSServer(http.HandlerFunc(echo))
	defer server.Close()
	defer other.Close()
	users := filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(users, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	through := func(network proxy.Network) *http.Transport {
		proxy, _, err := started(t).Intercept(Route{Upstream: Upstream{URL: server.URL, Network: network, Swaps: []Swap{{Token: token, Key: key}}}})
		if err != nil {
			t.Fatal(err)
		}
		trusted := x509.NewCertPool()
		trusted.AppendCertsFromPEM(proxy.Certificate)
		trusted.AddCert(other.Certificate())
		address, _ := url.Parse(proxy.Proxy)
		return &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: trusted}}
	}
	via := through(proxy.Network{Authorities: [3]string{users}})
	for address, want := range map[string]string{
		server.URL + "/v1/messages": "200 /v1/messages true false",
		server.URL + "/v1/files":    "200 /v1/files false false",
		other.URL + "/v1/messages":  "200 /v1/messages false false",
	} {
		if got := post(t, via, address); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	if got := post(t, through(proxy.Network{}), server.URL+"/v1/messages"); !strings.Contains(got, "NODE_EXTRA_CA_CERTS") {
		t.Errorf("a server that nobody vouches for gave %q", got)
	}
}
