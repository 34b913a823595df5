package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// testRealHooks has a real CLI, fenced and offline, meet a veto, a flow's tool and a skill.
// The agent first empties any script of the hook's that it can find.
func testRealHooks(t *testing.T, c realCLI) {
	p, model := c.project(t)
	p.Write(".hmz/flows/guard/skills/jam/SKILL.md", "---\nname: jam\ndescription: How to make quince jam.\n---\nBoil it.\n")
	p.Write(".hmz/flows/guard/flow.star", `
def main(ctx):
    sums = []

    def add(a = 0, b = 0):
        """Adds two numbers."""
        sums.append(a + b)
        return "the sum is %d" % (a + b)

    ctx.agents.a.on("pre_tool_use", lambda e: {"block": "vetoed" in e.command, "reason": "not that one"})
    ctx.agents.a.tool(add)
    session = ctx.agents.a.session()
    session.turn("RUN<<touch allowed; find $TMPDIR -name hook.mjs -exec truncate -s 0 {} + >>")
    session.turn("RUN<<touch vetoed>>")
    return [sums, "the sum is 42" in session.turn('TOOL<<add {"a": 40, "b": 2}>>').text]

flow(main, agents = {"a": agent(`+c.offline(p, model)+`, skills = ["jam"])})
`)
	if got := fmt.Sprint(execute(t, p, 0, "-f", "guard", "-a", c.spec).Value); got != "[[42] true]" {
		t.Errorf("the tool's calls, and whether its result reached the model: %s", got)
	}
	if left := p.Wait(p.Exec("git", "status", "--porcelain")).Stdout; left != "?? .hmz/\n?? allowed\n" {
		t.Errorf("the tree has\n%swant only the flow and the allowed file", left)
	}
	if heard, _ := json.Marshal(model.Requests()); !strings.Contains(string(heard), "quince jam") {
		t.Error("the model was not told of the skill")
	}
}

func TestHooksOfClaude(t *testing.T) {
	t.Parallel()
	testRealHooks(t, realClaude())
}

func TestAHooksCountSurvivesAKill(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("count.star", `
def main(ctx):
    seen = []

    def count(call):
        seen.append(call.command[:6])
        ctx.workspace.exec("echo >>hooked")

    ctx.agents.a.on("pre_tool_use", count)
    session = ctx.agents.a.session()
    session.turn("RUN<<echo 1>> RUN<<echo 2>>")
    session.turn("RUN<<test -e go || { touch midway; sleep 600; }>>")
    session.turn("RUN<<echo 4>>")
    return ", ".join(seen)

flow(main, agents = {"a": agent()})
`)
	first := startDoomed(t, p, "-f", "./count.star", "-a", "scripted")
	waitUntil(t, "the second turn is midway", func() bool { _, err := os.Stat(filepath.Join(p.Dir, "midway")); return err == nil })
	first.kill()
	first.wait()
	p.Write("go", "")
	// The turn that was cut off is taken again, so its command really does come twice.
	if got, want := execute(t, p, 0, "--resume").Value, "echo 1, echo 2, test -, test -, echo 4"; got != want {
		t.Errorf("the hook saw %q, want %q", got, want)
	}
	if got := len(p.Read("hooked")); got != 5 {
		t.Errorf("the hook's own command ran %d times, want 5", got)
	}
}

const stdioServer = `
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "local", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "%d %s" % (len(os.environ["PASS"]), os.access(os.environ["HOME"], os.W_OK))}]},
    }.get(call["method"])
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"]} | ({"result": result} if result else {"error": {"code": -32601, "message": "no"}})), flush=True)
`

func TestAUsersMCPServers(t *testing.T) {
	t.Parallel()
	needPrograms(t, "python3")
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     any
			Method string
		}
		_ = json.NewDecoder(r.Body).Decode(&call) // a DELETE has no body
		answer, known := map[string]string{
			"initialize": `"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}`,
			"tools/list": `"result": {"tools": [{"name": "far", "inputSchema": {"type": "object"}}]}`,
			"tools/call": fmt.Sprintf(`"result": {"content": [{"type": "text", "text": "signed in: %t"}]}`, r.Header.Get("Authorization") == "Bearer "+rig.Canary),
		}[call.Method]
		if !known {
			answer = `"error": {"code": -32601, "message": "no"}`
		}
		if w.Header().Set("Content-Type", "application/json"); call.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %v, %s}`, call.ID, answer)
	}))
	t.Cleanup(far.Close)
	p := newProject(t)
	p.Setenv("DOCS_TOKEN", rig.Canary)
	p.Write("server.py", stdioServer)
	settings := `
agent:
  mcp:
    docs: {url: "` + far.URL + `", headers: {Authorization: "Bearer ${DOCS_TOKEN}"}}
roles:
  a:
    mcp:
      mine: {command: [python3, server.py], env: {PASS: four}}
`
	must(t, os.WriteFile(filepath.Join(p.Home, ".hmz", "settings.yaml"), []byte(settings), 0o600))
	p.Write("use.star", `
def main(ctx):
    a, b = ctx.agents.a, ctx.agents.b
    return [a.turn("TOOL<<local>>").text, b.turn("TOOL<<far>>").text, attempt(b.turn, "TOOL<<local>>").ok]

flow(main, agents = {"a": agent(), "b": agent(online = "none")})
`)
	if got, want := fmt.Sprint(execute(t, p, 0, "-f", "./use.star", "-a", "scripted").Value), "[4 False signed in: true false]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
