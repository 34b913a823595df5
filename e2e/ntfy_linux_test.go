package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
)

// An ntfy is a real ntfy server that refuses strangers. The test plays the phone, which talks to
// it directly. hmz reaches it through a front, which the test can take down.
type ntfy struct {
	t       *testing.T
	program string
	dir     string
	address string
	front   *httptest.Server
	down    atomic.Bool
	token   string
	topic   string
}

type ntfyMessage struct {
	Title, Message string
	Actions        []struct{ Label, URL, Body string }
}

func startNtfy(t *testing.T) *ntfy {
	t.Helper()
	n := &ntfy{t: t, program: sandbox.Program(t, "ntfy"), dir: t.TempDir()}
	free := httptest.NewServer(nil)
	free.Close()
	n.address = free.URL
	n.token = "tk_" + strings.Repeat("made4up", 5)[:29]
	// The hash is bcrypt's form, and of no password. Without a cache file, a read during a write sometimes fails.
	config := fmt.Sprintf("listen-http: %s\nauth-file: %s/auth.db\ncache-file: %[2]s/cache.db\n"+
		"auth-default-access: deny-all\nvisitor-request-limit-burst: 100000\n"+
		"auth-users: ['ann:$2a$10$%s:user']\nauth-access: ['ann:hmz-*:rw', '*:hmz-reply-*:wo']\nauth-tokens: ['ann:%s']\n",
		free.Listener.Addr(), n.dir, strings.Repeat("e", 53), n.token)
	must(t, os.WriteFile(filepath.Join(n.dir, "server.yml"), []byte(config), 0o600))
	server := exec.CommandContext(t.Context(), n.program, "serve", "--config", filepath.Join(n.dir, "server.yml"))
	server.Env = []string{"HOME=" + n.dir}
	var output bytes.Buffer
	server.Stderr = &output
	must(t, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // the test's end kills it
		close(exited)
	}()
	t.Cleanup(func() {
		<-exited
		if t.Failed() {
			t.Log("ntfy said: ", output.String())
		}
	})
	waitUntil(t, "ntfy answers", func() bool {
		select {
		case <-exited:
			t.Fatal("ntfy has exited")
		default:
		}
		_, err := n.request(http.MethodGet, "/v1/health", "", "")
		return err == nil
	})
	target, _ := url.Parse(n.address)
	forward := httputil.NewSingleHostReverseProxy(target)
	n.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.down.Load() {
			http.Error(w, r.URL.Path, http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		n.front.CloseClientConnections()
		n.front.Close()
	})
	return n
}

func (n *ntfy) request(method, path, token, body string) (string, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.address+path, strings.NewReader(body))
	must(n.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("ntfy answered %s", text)
	}
	return string(text), err
}

// kept returns the topic's messages, as lines of JSON.
func (n *ntfy) kept() string {
	text, err := n.request(http.MethodGet, "/"+n.topic+"/json?poll=1", n.token, "")
	must(n.t, err)
	return text
}

// await returns the first message whose title or text has the words.
func (n *ntfy) await(words string) (m ntfyMessage) {
	n.t.Helper()
	waitUntil(n.t, "the phone shows "+words, func() bool {
		for line := range strings.Lines(n.kept()) {
			m = ntfyMessage{}
			must(n.t, json.Unmarshal([]byte(line), &m))
			if strings.Contains(m.Title+m.Message, words) {
				return true
			}
		}
		return false
	})
	return m
}

// tap does what the app does for a button, which has no access token.
func (n *ntfy) tap(m ntfyMessage, button int) {
	_, err := n.request(http.MethodPost, strings.TrimPrefix(m.Actions[button].URL, n.front.URL), "", m.Actions[button].Body)
	must(n.t, err)
}

func (n *ntfy) write(text string) {
	_, err := n.request(http.MethodPost, "/"+n.topic, n.token, text)
	must(n.t, err)
}

func (m ntfyMessage) code() string {
	return regexp.MustCompile(`send "(\w+)"`).FindStringSubmatch(m.Message)[1]
}

func TestNtfyCarriesQuestionsAndAnswers(t *testing.T) {
	t.Parallel()
	n := startNtfy(t)
	d := newDeck(t)
	d.hmz(2, "hmz phone setup", "exec", "-f", "ask", "-a", "scripted", "--human", "phone")
	d.hmz(2, "https://", "phone", "setup", "--url", "http://ntfy.invalid")
	d.hmz(1, "access token", "phone", "setup", "--url", n.front.URL)
	setup := d.Command("phone", "setup", "--url", n.front.URL, "--token")
	setup.Stdin = strings.NewReader(n.token + "\n")
	made := d.Wait(setup)
	n.topic = strings.TrimPrefix(strings.TrimSpace(made.Stdout), n.front.URL+"/")
	if made.Code != 0 || len(n.topic) != 30 || strings.Contains(made.Stderr, "Buttons") {
		t.Fatalf("the setup gave %+v", made)
	}
	n.await("hmz can reach this phone")
	if report := d.Run("doctor").Stdout; !strings.Contains(report, "through "+n.front.URL) || strings.Contains(report, n.topic) {
		t.Errorf("the doctor said %s", report)
	}

	d.Setenv("NOTES", "see "+n.topic)
	d.Setenv("DEPLOY_KEY", "an-unremarkable-phrase")
	d.flow("many",
		`print(ctx.task, ctx.workspace.exec(["env"]).stdout)`,
		`a = ctx.human.ask("First, with an-unremarkable-phrase?\n\nprivate = call(1)", options = ["3", "1", "2", "more"])`,
		`b = ctx.human.ask("Second?")`,
		`c = ctx.human.ask("Third?", options = ["red", "blue"])`,
		`return "/".join([a, b, c, ctx.human.ask("Fourth?")])`)
	epic := d.detach("many", "a private task")
	first := n.await("First")
	if len(first.Actions) != 3 || first.Actions[0].Label != "3" || !strings.Contains(first.Message, "4. more") {
		t.Fatalf("the question is %+v", first)
	}
	n.write("more") // it has no token
	n.write(first.code() + " 9")
	n.await("none of the options")
	if strings.Contains(first.Message, "your answer") {
		t.Errorf("the question invites other words: %s", first.Message)
	}
	n.tap(first, 0)

	// A reply that is sent while the connection is down counts afterwards, and a used token does not.
	second := n.await("Second?")
	n.down.Store(true)
	n.front.CloseClientConnections()
	n.tap(first, 1)
	n.write(first.code() + " stale")
	n.write(strings.ToUpper(second.code()) + " my own words")
	n.down.Store(false)

	n.await("Third?")
	d.hmz(0, "", "epic", "answer", "green")
	third := n.await("That will not do")
	if !strings.HasPrefix(third.Message, "Third?") {
		t.Errorf("asked again, the question is %q", third.Message)
	}
	d.hmz(0, "", "epic", "answer", "blue")
	n.await(third.code() + " was answered elsewhere")
	n.tap(third, 0)
	n.write(third.code() + " late")
	n.write(n.await("Fourth?").code() + " last")
	d.wantValue(epic, "3/my own words/blue/last")
	n.await("is done")

	// With nobody at a terminal, a question waits only if the user says so.
	d.hmz(0, "", "exec", "-f", "ask", "-a", "scripted")
	if strings.Contains(n.kept(), "Which?") {
		t.Error("a question that did not wait was sent")
	}
	attached := d.Command("exec", "-f", "ask", "-a", "scripted", "--human", "phone")
	d.start(attached)
	n.tap(n.await("Which?"), 1)
	must(t, attached.Wait())
	d.hmz(0, `"value": "blue"`, "epic", "show", "--json")

	for _, private := range []string{"private", "unremarkable", n.token} {
		if strings.Contains(n.kept(), private) {
			t.Errorf("a notification holds %q", private)
		}
	}
	if log := d.hmz(0, "PATH=", "epic", "log", epic); strings.Contains(log, "NOTES=") {
		t.Error("a command got a variable that holds the topic")
	}
	must(t, filepath.WalkDir(d.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.Contains(path, "/secrets/") {
			return err
		}
		text, _ := os.ReadFile(path)
		for _, secret := range []string{n.topic, n.token, first.code() + " ", second.code() + " "} {
			if bytes.Contains(text, []byte(secret)) {
				t.Errorf("%s holds %s", path, secret)
			}
		}
		return nil
	}))
	d.hmz(0, "Sent", "phone", "test")
	d.hmz(0, "", "phone", "remove")
	d.hmz(2, "no phone", "phone", "test")
}

func TestAPhoneThatIsOutOfReachFailsNoRun(t *testing.T) {
	t.Parallel()
	const topic = "my-own-unremarkable-topic"
	var hangs atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if hangs.Load() {
			<-r.Context().Done()
		}
		http.Error(w, string(body), http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	d := newDeck(t)
	d.Setenv("HUMANIZE_HOME", d.Home)
	phone := fmt.Sprintf("phone:\n  url: %s\n  topic: ${WHERE}\n", server.URL)
	must(t, os.WriteFile(filepath.Join(d.Home, "settings.yaml"), []byte(phone), 0o600))
	d.hmz(0, "cannot reach your phone", "exec", "-f", "ask", "-a", "scripted")

	d.Setenv("WHERE", topic)
	for _, mode := range []string{"phone", "away"} {
		got := d.Run("exec", "-f", "ask", "-a", "scripted", "--human", mode)
		if got.Code != 0 || strings.Count(got.Stderr, "the phone's server") != 1 || strings.Contains(got.Stderr, topic) {
			t.Errorf("--human %s gave %+v", mode, got)
		}
		hangs.Store(true)
	}
	d.hmz(2, "the phone's topic", "exec", "-f", "ask", "-a", "scripted", "--var", "WHERE")
	d.Write(".hmz/defaults.yaml", phone)
	d.hmz(2, "phone", "exec", "-f", "ask", "-a", "scripted")
}
