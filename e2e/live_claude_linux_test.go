package e2e

import (
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

func TestASideQuestionForksAWorkingRealCLI(t *testing.T) {
	p, model := realClaude().project(t)
	d, release := adoptDeck(t, p), make(chan struct{})
	model.SetScript(func(r testmodel.Request) testmodel.Reply {
		switch aside := r.Said(testmodel.User, "What was the word?"); {
		case aside && r.Said(testmodel.Assistant, "marmalade"):
			return testmodel.Reply{Text: "remembered"}
		case aside:
			return testmodel.Reply{Text: "forgotten"}
		case r.Said(testmodel.User, "second"):
			d.Write("working", "")
			return testmodel.Reply{Text: "undisturbed", Gate: release}
		}
		return testmodel.Reply{Text: "marmalade"}
	})
	d.flow("talk", "s = ctx.agents.worker.session()", `s.turn("first")`, `return s.turn("second").text`)
	epic := d.hmz(0, "", "exec", "--detach", "-f", "talk", "-a", "claude")
	waitUntil(t, "the second turn has reached the model", func() bool { return there(d.Dir + "/working") })
	d.hmz(0, "remembered", "epic", "say", "--aside", "What was the word?")
	close(release)
	d.wantValue(epic, "undisturbed")
}
