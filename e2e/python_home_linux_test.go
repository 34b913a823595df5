package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hmz.local/e2e/internal/rig"
)

const (
	pythonDone       = "20260930T053355.691Z-a1b2c3"
	pythonUnfinished = "20260930T060000.000Z-0f0f0f"
)

// pythonHome unpacks testdata/python-home.txtar, and returns its files too.
func pythonHome(t *testing.T) (deck, map[string]string) {
	t.Parallel()
	d := adoptDeck(t, rig.New(t))
	workspace, err := filepath.EvalSymlinks(d.Dir)
	must(t, err)
	fill := strings.NewReplacer("WORKSPACE", workspace, "WSKEY", regexp.MustCompile("[^A-Za-z0-9]").ReplaceAllString(workspace, "-"), "CANARY", rig.Canary)
	archive, err := txtar.ParseFile("testdata/python-home.txtar")
	must(t, err)
	files := map[string]string{}
	for _, file := range archive.Files {
		name, text := fill.Replace(file.Name), fill.Replace(string(file.Data))
		d.writeHome(name, text)
		files[strings.Replace(name, ".humanize", ".hmz", 1)] = text
	}
	return d, files
}

// prints runs a line, and wants an exit code and a match for each pattern.
func (d deck) prints(line string, code int, patterns ...string) string {
	d.t.Helper()
	ran := d.Run(strings.Fields(line)...)
	for _, pattern := range append(patterns, "") {
		if ran.Code != code || !regexp.MustCompile(pattern).MatchString(ran.Stdout+ran.Stderr) {
			d.t.Fatalf("hmz %s: got %d, want %d and %q\n%s%s", line, ran.Code, code, pattern, ran.Stdout, ran.Stderr)
		}
	}
	return strings.TrimSpace(ran.Stdout)
}

func TestAPythonHomeOpensAndLosesNothing(t *testing.T) {
	d, files := pythonHome(t)
	d.prints("epic list", 0, `\A.*\n`+pythonUnfinished+` +killed .*\n`+pythonDone+` +done +tidy +59s +1.2k +\$0.61 +tidy the café\n\z`)
	if shown := d.prints("epic show a1b2c3", 0, "15h, any cost", "claude@work/claude-opus-5:high", `sweeper +claude +6666`); strings.Contains(shown, "Fence") {
		t.Errorf("the record does not say how it was fenced:\n%s", shown)
	}
	d.prints("epic show 0f0f0f", 0, `1h, \$5, 200k output tokens, not graceful`, "Resumes +"+pythonDone)
	d.prints("epic log a1b2c3", 0, "kept no events; `hmz epic trace")
	d.prints("epic trace a1b2c3 -o -", 0, "pytest -q", `"name":"pytest"`, `All tidy\.`, `Swept\.`)
	d.prints("epic trace 0f0f0f -o -", 0, "local/tidy")
	archive := d.prints("epic export a1b2c3", 0)
	d.prints("account list", 0, "claude@home +login", "claude@work +key", "codex@relay +openai-gateway", "scripted@bare +env")
	d.prints("runtime list", 0, `gpu.*gpu\.example`, "lab", "here", "farm", "mac", "hpc")
	d.prints("flow list", 0, "mine +user", "tidy +official", "example/sweep +team")
	for _, how := range []string{"--resume", "--resume=a1b2c3", "-f tidy --resume"} {
		d.prints("exec "+how, 2, "is a run of the Python humanize, which hmz cannot resume")
	}

	d.flow("greet", `ctx.agents.worker.turn("RUN<<echo $GREETING > greeting>>")`)
	d.prints("exec -f greet -a scripted@bare", 0)
	if got := d.Read("greeting"); got != "kept\n" {
		t.Errorf("the account's variable was %q", got)
	}
	d.prints("runtime add ssh new host=new.example", 0)
	d.prints("runtime remove ssh new", 0)
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(d.Home, name))
		if err != nil || strings.Join(strings.Fields(string(got)), " ") != strings.Join(strings.Fields(want), " ") { // a list's indent may change
			t.Errorf("%s has changed (%v):\n%s", name, err, got)
		}
	}

	elsewhere := newDeck(t)
	elsewhere.prints("epic import "+archive, 0, pythonDone)
	elsewhere.prints("epic trace -o -", 0, `All tidy\.`, `Swept\.`)
}

func TestAPythonHomeOpensInTheWebAPI(t *testing.T) {
	d, _ := pythonHome(t)
	p := openPortal(d, "--no-open")
	for route, words := range map[string]string{
		"runs": pythonUnfinished, "runs/" + pythonDone: "sweeper", "runs/" + pythonDone + "/events": "[]", "runs/" + pythonDone + "/trace": "Swept.",
		"accounts": `"relay"`, "runtimes": "farm.example", "fallbacks": "codex@relay/gpt-5.6-sol", "settings": `"details":true`,
		"flows": `"last":"@local/tidy"`, "flow?name=chat": "assistant", "usage": "",
	} {
		p.call(route, "", http.StatusOK, words)
	}
	if status, text := p.send(http.MethodPost, p.origin+"/api/held/resume", `{"run": "`+pythonUnfinished+`"}`); status < 400 || !strings.Contains(text, "Python humanize") {
		t.Errorf("a resume got %d %s", status, text)
	}
}
