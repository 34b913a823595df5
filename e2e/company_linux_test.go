package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/e2e/internal/vendormock"
	"hmz.local/sdk/plugin/testmodel"
)

// A companyProxy wants a password, and passes each tunnel on to the mock of the vendors.
type companyProxy struct {
	next string // host:port

	mu    sync.Mutex
	asked []string
}

// proxyPassword holds the canary, for which the rig searches all that hmz prints and keeps.
const proxyPassword = rig.Canary

var proxySignIn = base64.StdEncoding.EncodeToString([]byte("me:" + proxyPassword))

// atWork puts a subscriber behind a company's proxy, whose authority lies in the home, at a path that the fence hides.
func (s *subscriber) atWork(authority string) *companyProxy {
	company := &companyProxy{next: strings.TrimPrefix(s.Getenv("HTTPS_PROXY"), "http://")}
	server := httptest.NewServer(company)
	s.t.Cleanup(server.Close)
	address := "http://me:" + proxyPassword + "@" + server.Listener.Addr().String()
	s.Setenv("HTTPS_PROXY", address)
	s.Setenv("npm_config_https_proxy", address)

	certificate, err := os.ReadFile(s.Getenv("SSL_CERT_FILE"))
	must(s.t, err)
	authority = filepath.Join(s.Home, authority)
	s.put(authority, string(certificate))
	s.Setenv("SSL_CERT_FILE", "")
	s.Setenv("NODE_EXTRA_CA_CERTS", "")
	s.Setenv(map[string]string{"claude": "NODE_EXTRA_CA_CERTS", "codex": "CODEX_CA_CERTIFICATE"}[s.cli], authority)
	s.Setenv("CURL_CA_BUNDLE", authority)
	return company
}

func (c *companyProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+proxySignIn {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	c.mu.Lock()
	c.asked = append(c.asked, r.Host)
	c.mu.Unlock()
	far, err := new(net.Dialer).DialContext(r.Context(), "tcp", c.next)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	fmt.Fprintf(far, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", r.Host)
	go func() {
		_, _ = io.Copy(far, buffered) // either end may hang up
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func (c *companyProxy) wasAskedFor(address string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.asked, address)
}

// runOnce has the model run one command, and answer with its output.
func (s *subscriber) runOnce(command string) {
	s.vendor.Model.SetScript(func(r testmodel.Request) testmodel.Reply {
		for _, message := range r.History {
			if message.Role == testmodel.ToolResult {
				return testmodel.Reply{Text: message.Text}
			}
		}
		if len(r.Tools) == 0 { // such as a request for a title
			return testmodel.Reply{Text: "ok"}
		}
		return testmodel.Reply{Shell: command}
	})
}

const lookAround = `curl -sS https://allowed.example.test/; curl -sS https://other.example.test/
env | grep -i proxy; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -a '[@]127' | sort -u`

func TestOnRealCLIsAnOfflineRoleWorksBehindACompanysProxy(t *testing.T) {
	t.Parallel()
	// The tools' fence hides the CLI's home, and every fence the key store.
	for cli, authority := range map[string]string{"claude": ".claude/company.pem", "codex": ".ssh/company.pem"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			s := newSubscriber(t, cli, fenceMode{})
			company := s.atWork(authority)
			s.vendor.Handle("allowed.example.test/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the allowed host") })
			s.Write("look.sh", lookAround)
			s.runOnce("sh look.sh")
			seen := s.turn(`agent(online = "none", hosts = ["allowed.example.test"])`, "look around")
			if !strings.Contains(seen, "the allowed host") || !strings.Contains(seen, "403") || strings.Contains(seen, "@127") {
				t.Errorf("the agent saw %s", seen)
			}
			if company.wasAskedFor("other.example.test:443") {
				t.Error("a host that the role may not reach got to the company's proxy")
			}
			s.wantUnseen(proxyPassword, proxySignIn)
		})
	}
}

func TestOnRealCLIsTheGatewayWorksBehindACompanysProxy(t *testing.T) {
	t.Parallel()
	s := newSubscriber(t, "claude", fenceMode{})
	company := s.atWork("certificates/company.pem")
	s.Setenv("ANTHROPIC_API_KEY", "a-made-up-key-of-the-shell")
	s.runOnce("env")
	for _, role := range []string{"agent()", `agent(online = "none")`} {
		if seen := s.turn(role, "look around"); !strings.Contains(seen, "HOME=") {
			t.Errorf("%s saw %s", role, seen)
		}
	}
	paid := func(r vendormock.Request) bool { return keyIn(r) == "a-made-up-key-of-the-shell" }
	if !slices.ContainsFunc(s.vendor.Requests(), paid) || !company.wasAskedFor("api.anthropic.com:443") {
		t.Errorf("the vendor was paid by %q", payersOf(s.vendor.Requests()))
	}
	s.wantUnseen(proxyPassword, proxySignIn, "a-made-up-key-of-the-shell")
}

// A command's own variables must not choose where the fence's proxy connects.
func TestAnOfflineCommandTakesOnlyHmzsOwnProxy(t *testing.T) {
	t.Parallel()
	needPrograms(t, "curl")
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the command's proxy was used") }))
	defer other.Close()
	company := httptest.NewServer(&companyProxy{})
	defer company.Close()
	p := newProject(t)
	p.Setenv("HTTPS_PROXY", "http://you:"+proxyPassword+"@"+company.Listener.Addr().String())
	p.Write("get.star", `
def main(ctx):
    return ctx.agents.a.turn("RUN<<curl -sS https://allowed.example.test/>>").text

flow(main, agents = {"a": agent(online = "none", hosts = ["allowed.example.test"])})
`)
	ran := p.Run("exec", "--json", "--var", "HTTPS_PROXY="+other.URL, "-f", "./get.star", "-a", "scripted")
	if notices := noticesOf(ran); !strings.Contains(notices, "your proxy at "+company.Listener.Addr().String()+" wants a user and a password") {
		t.Errorf("a wrong password gave %s\n%s", notices, ran.Stdout)
	}
}
