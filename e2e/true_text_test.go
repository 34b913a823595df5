package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

// Only the CLI's own log has the key, since the model never repeats it. The first run is killed
// and the second fails, so the conversation comes once from the CLI's home and once from an epic.
func TestRealCLIsRememberASecretThatNoEpicHolds(t *testing.T) {
	const key = "made-up-key-of-the-project"
	for _, c := range []realCLI{realClaude(), realCodex(t)} {
		t.Run(c.program, func(t *testing.T) {
			p, model := c.project(t)
			var midTurn atomic.Bool
			model.SetScript(func(r testmodel.Request) testmodel.Reply {
				switch said := r.Said; {
				case said(testmodel.User, "recall it") && strings.Contains(string(r.Body), "API_KEY="+key):
					return testmodel.Reply{Text: "remembered"}
				case said(testmodel.User, "recall it"):
					return testmodel.Reply{Text: "forgotten"}
				case said(testmodel.User, "go on") && !midTurn.Swap(true):
					return testmodel.Reply{Gate: make(chan struct{})}
				case said(testmodel.ToolResult, "API_KEY="):
					return testmodel.Reply{Text: "seen"}
				}
				return testmodel.Reply{Shell: "cat .env"}
			})
			p.Write(".env", "API_KEY="+key+"\n")
			p.Write("f.star", `
def main(ctx):
    session = ctx.agents.a.session()
    session.turn("look")
    session.turn("go on")
    halt("for now")
    return session.turn("recall it").text

flow(main, agents = {"a": agent()})
`)
			run := startDoomed(t, p, "-f", "./f.star", "-a", c.spec)
			waitUntil(t, "the second turn has reached the model", midTurn.Load)
			run.kill()
			run.read(nil)
			run.wait()
			if err := os.Remove(filepath.Join(p.Dir, ".env")); err != nil {
				t.Fatal(err)
			}

			execute(t, p, 1, "--resume")
			if ended := execute(t, p, 0, "--resume"); ended.Value != "remembered" {
				t.Errorf("the flow returned %q", ended.Value)
			}
			if found := p.Wait(p.Exec("grep", "-rl", key, filepath.Join(p.Home, ".hmz", "epics"))); found.Code != 1 {
				t.Errorf("the key is in %s%s", found.Stdout, found.Stderr)
			}
		})
	}
}
