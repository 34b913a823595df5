package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// A portal is a running `hmz web`, and a client that has signed in to it.
type portal struct {
	deck
	server      *exec.Cmd
	url, origin string
	client      *http.Client
}

func openPortal(d deck, args ...string) portal {
	d.t.Helper()
	p := portal{deck: d, server: d.Command(append([]string{"web"}, args...)...)}
	out, err := p.server.StdoutPipe()
	must(d.t, err)
	d.start(p.server)
	line, err := bufio.NewReader(out).ReadString('\n')
	must(d.t, err)
	p.url = strings.TrimSpace(line)
	p.origin, _, _ = strings.Cut(p.url, "/?")
	jar, _ := cookiejar.New(nil)
	p.client = &http.Client{Jar: jar}
	p.send(http.MethodGet, p.url, "")
	return p
}

func (p portal) send(method, url, body string) (int, string) {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, url, strings.NewReader(body))
	must(p.t, err)
	request.Header = http.Header{"Origin": {p.origin}, "Content-Type": {"application/json"}}
	response, err := p.client.Do(request)
	must(p.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(p.t, err)
	return response.StatusCode, string(text)
}

// call posts a body, or with none gets. It wants a status, some words, and no canary.
func (p portal) call(route, body string, status int, words string) {
	p.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	if got, text := p.send(method, p.origin+"/api/"+route, body); got != status || !strings.Contains(text, words) || strings.Contains(text, "canary") {
		p.t.Errorf("%s %s: got %d %.1500s\nwant %d and %q", route, body, got, text, status, words)
	}
}

func (d deck) writeHome(rel, text string) {
	path := filepath.Join(d.Home, rel)
	must(d.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(d.t, os.WriteFile(path, []byte(text), 0o700))
}

// openThroughFile also returns all the arguments that the browser was given.
func openThroughFile(d deck) (portal, string) {
	d.writeHome("browser", "#!/bin/sh\necho \"$@\" >~/argv.part; mv ~/argv.part ~/argv\n")
	d.Setenv("BROWSER", filepath.Join(d.Home, "browser"))
	p := openPortal(d)
	d.fileHas(filepath.Join(d.Home, "argv"), "open.html")
	argv, _ := os.ReadFile(filepath.Join(d.Home, "argv"))
	return p, strings.TrimSpace(string(argv))
}

func TestWebOpensTheBrowserThroughAPrivateFile(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	p, file := openThroughFile(d)
	d.fileHas(file, p.url)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the browser's file: %v, %v", info, err)
	}
	d.hmz(2, "choose another --port", "web", "--no-open", "--port", p.origin[strings.LastIndex(p.origin, ":")+1:])
	d.hmz(2, "from 0 to 65535", "web", "--port", "70000")
	must(t, p.server.Process.Signal(syscall.SIGTERM))
	must(t, p.server.Wait())
	if _, err := os.Stat(file); err == nil {
		t.Error("the file outlived the server")
	}
}

func TestWebRoutesReturnNoSecret(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	url, _, _ := startPickyModel(t)
	d.Setenv("OTHER_TOKEN", "canary-of-the-shell")
	piping(t, d.Project, "canary-of-the-store", 0, "secret", "set", "stored")
	d.writeHome(".hmz/settings.yaml", `notify: curl http://127.0.0.1:1/canary-of-a-hook
accounts: {scripted: {typed: {env: {PLAIN: canary-of-an-account}}}}
runtimes: {ssh: {box: {host: 127.0.0.1, env: {PLAIN: canary-of-a-runtime}, workdir: /canary-of-the-store}}}
`)
	d.Write(".hmz/flows/keyed.star", "def main(ctx):\n    pass\n\nflow(main, params = {\"api_key\": param.string(), \"note\": param.string(\"\")})\n")
	d.Write(".hmz/defaults.yaml", "flows: {keyed: {params: {api_key: canary-of-a-param, note: canary-of-the-shell}}}\n")
	p := openPortal(d, "--no-open")
	add := func(name, key, url string) string {
		return fmt.Sprintf(`{"cli":"scripted","name":%q,"way":"key","answers":{"HMZ_SCRIPTED_KEY":%q,"HMZ_SCRIPTED_URL":%q}}`, name, key, url)
	}
	p.call("accounts", add("paid", rig.Canary, url), 200, "Added scripted@paid")
	p.call("accounts", add("paid", rig.Canary, url), 409, "edit that one")
	p.call("accounts", add(rig.Canary, "", url), 409, "looks like a key")
	p.call("accounts", add("swapped", url, rig.Canary), 409, "looks like a key")
	p.call("accounts", `{"cli":"scripted","name":"free","way":"env","answers":{"PLAIN":"canary-of-a-variable"}}`, 200, "Added")
	p.call("accounts/copy", `{"cli":"scripted","name":"paid","to":"twin"}`, 200, "Added scripted@twin")
	p.call("accounts/test", `{"cli":"scripted","name":"twin"}`, 200, "gateway")
	p.call("accounts/models", `{"cli":"scripted","name":"twin","refresh":true}`, 200, `"models":[`)
	for route, words := range map[string]string{
		"accounts": `"name":"typed"`, "backends": `"twin"`, "settings": `"notify":"curl …"`, "runtimes": `"name":"box"`, "runtimes/hosts": `[]`,
		"fallbacks": `"fallbacks":[]`, "flows": `"keyed"`, "flow?name=keyed": `"project":"****"`, "usage": `"cost":null`,
	} {
		p.call(route, "", 200, words)
	}
	p.call("accounts/remove", `{"cli":"scripted","name":"twin"}`, 200, "Removed scripted@twin")
	p.call("settings", `{"details":true}`, 200, "Saved")
	d.fileHas(filepath.Join(d.Home, ".hmz/settings.yaml"), "canary-of-a-hook")
}

func TestWebRefusesBadInput(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Write(".hmz/flows/pusher.star", "def main(ctx):\n    ctx.trusted(\"push\")\n\nflow(main, trusted = {\"push\": [\"true\"]})\n")
	p := openPortal(d, "--no-open")
	p.call("held/start", `{}`, 400, "name the flow")
	p.call("held/start", `{"flow":"ask","workspace":"relative"}`, 400, "whole path")
	p.call("held/start", `{"flow":"ask","workspace":"~/nowhere"}`, 404, "no folder")
	p.call("held/start", `{"flow":"pusher"}`, 409, "tick its box")
	p.call("held/start", `{"flow":"ask","agents":{"worker":{"cli":"scripted","model":"a,other=b"}}}`, 409, "read as something else")
	p.call("held/start", `{"flow":"ask","params":{"a":"b,budget.cost=9"}}`, 409, "another param")
	p.call("flow?name=git%2Bfile:///nowhere", "", 400, "hmz flow install")
	p.call("flow?name=aks", "", 409, "ask")
	p.call("usage?days=0", "", 400, "from 1 to 366")
	p.call("accounts", `{"cli":"scripted","name":"a","way":"login"}`, 409, "needs a terminal")
	p.call("accounts/remove", `{"cli":"--help","name":"a"}`, 409, "name the account's CLI")
	p.call("accounts/copy", `{"cli":"scripted","name":"local","to":"b"}`, 409, "stored keys")
	p.call("fallbacks", `{"spec":{"cli":"scripted"}}`, 409, "needs")
	p.call("fallbacks", `{"spec":{"cli":"scripted"},"tries":1,"policy":"liner"}`, 409, "linear")
	p.call("runtimes", `{"backend":"ssh","name":"a","keys":{"hots":"a"}}`, 409, "host")
	p.call("runtimes/check", `{"backend":"ssh","name":"unsaved"}`, 409, "no ssh runtime")
	p.call("runtimes/import", `{"hosts":["--config=x"]}`, 409, "choose")
	d.hmz(0, "[]", "epic", "list", "--json")
}
