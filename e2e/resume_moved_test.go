package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
	"hmz.local/sdk/plugin/testmodel"
)

// A CLI may file a conversation under its folder's path.
func TestRealCLIsRememberInARenamedWorkspace(t *testing.T) {
	for _, c := range []realCLI{realClaude(), realCodex(t)} {
		t.Run(c.program, func(t *testing.T) {
			p, model := c.project(t)
			model.SetScript(func(r testmodel.Request) testmodel.Reply {
				switch said := r.Said; {
				case !said(testmodel.User, "second"):
					return testmodel.Reply{Text: "marmalade"}
				case !said(testmodel.Assistant, "marmalade"):
					return testmodel.Reply{Text: "forgotten"}
				case !said(testmodel.ToolResult, "/"):
					return testmodel.Reply{Shell: "pwd"}
				case !said(testmodel.ToolResult, "/renamed"):
					return testmodel.Reply{Text: "in the old folder"}
				}
				return testmodel.Reply{Text: "remembered"}
			})
			p.Write(".hmz/flows/talk.star", `
def main(ctx):
    sessions = [ctx.agents.agent.session(env = env) for env in [ctx.workspace, ctx.workspace.clone()]]
    for session in sessions:
        session.turn("first")
    halt("stop")
    return ", ".join([session.turn("second").text for session in sessions])

flow(main, agents = {"agent": agent()})
`)
			execute(t, p, 1, "-f", "talk", "-a", c.spec)
			renamed := filepath.Join(sandbox.TempDir(t), "renamed")
			must(t, os.Rename(p.Dir, renamed))
			p.Dir = renamed
			if ended := execute(t, p, 0, "--resume"); ended.Value != "remembered, remembered" {
				t.Errorf("the flow returned %q", ended.Value)
			}
		})
	}
}
