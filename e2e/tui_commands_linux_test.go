package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

const boardFlow = `"""Works on three items, of which one fails and one waits to be steered."""

def main(ctx):
    def do(item):
        ctx.workspace.exec("echo kept the books", housekeeping = True)
        if item == "broken":
            fail("it would not build")
        status("painting")
        return ctx.agents.actor.turn("HANG<<600>>" if item == "slow" else "SAY<<quick is done>>").text

    items = ["quick", "broken", "slow"]
    results = each(items, do)
    fail("1 of 3 failed", value = [{"item": item, "said": r.value if r.ok else "nothing"} for item, r in zip(items, results)])

flow(main, agents = {"actor": agent()})
`

func (w *pane) lacks(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if strings.Contains(w.screen(), text) {
			w.t.Errorf("the terminal shows %s", text)
		}
	}
}

func TestAnItemIsChosenOnTheBoardAndSteered(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	leavesNothing(t, p)
	p.Write(".hmz/flows/three.star", boardFlow)
	p.Write(".hmz/defaults.yaml", "flows:\n  three:\n    agents: {actor: scripted}\n")
	w := openPane(t, p, 80, 24)
	w.expect("Send a message")
	w.enter("$three")
	w.expect("2 of 3", "1 failed", "✓ quick", "✗ broken", "it would not build", "painting", "Steer slow")
	w.tmux("resize-window", "-x", "40", "-y", "20")
	w.expect("\n"+strings.Repeat("─", 40)+"\n› Steer slow", "2 of 3", "✗ broken")
	w.tmux("resize-window", "-x", "80", "-y", "40")
	w.press("Enter")
	w.expect("HANG<<600>>")
	w.lacks("quick is done", "kept the books")
	w.press("C-o")
	w.expect("kept the books")
	w.press("C-o")
	w.enter("/compact")
	w.expect("cannot ask scripted to compact", "› /compact")
	w.press("C-c")
	w.enter("SAY<<slow heard>>")
	w.expect("ITEM    SAID", "slow    slow heard", "broken  nothing")
	w.lacks("three.star")
	w.press("C-q")
	w.expect("hmz left with 0")
}

func TestDiffUndoAndContinueAtTheTerminal(t *testing.T) {
	t.Parallel()
	p := newSample(t, map[string]string{"notes.txt": "first\n", ".gitignore": "notes.log\n"}).Project
	leavesNothing(t, p)
	p.Write("notes.log", "")
	p.Write(".hmz/flows/once.star", `flow(lambda ctx: ctx.agents.actor.turn(ctx.task).text, agents = {"actor": agent()})`)
	p.Write(".hmz/defaults.yaml", "flows:\n  once:\n    agents: {actor: scripted}\n")
	w := openPane(t, p, 80, 30)
	w.expect("Send a message")
	w.enter("/diff")
	w.expect("\n! ", "› /diff")
	w.press("C-c")
	w.press("-l", "$once RUN<<echo second >notes.txt; echo wrote it>> @note")
	w.expect("❯ @notes.txt")
	w.lacks("notes.log")
	w.press("Tab", "Enter")
	w.expect(">> @notes.txt", "✓ done")
	w.enter("/diff")
	w.expect("1 file +1 -1", "\n-first\n+second")

	w.enter("/undo")
	w.expect("Undo the run", "notes.txt.")
	w.press("n")
	w.expect("Nothing was changed")
	if got := p.Read("notes.txt"); got != "second\n" {
		t.Errorf("an undo that was declined left %q", got)
	}
	w.enter("/undo")
	w.expect("Undo the run")
	w.press("y")
	w.expect("Undid")
	if got := p.Read("notes.txt"); got != "first\n" {
		t.Errorf("the undo left %q", got)
	}

	w.enter("/continue SAY<<went further>>")
	w.expect("● went further", "✓ done")
	if continued, _ := newestEpic(t, p)["continues"].(string); continued == "" {
		t.Error("the new run continues none")
	}
	w.press("C-q")
	w.expect("hmz left with 0")
}

func TestTheUsersOwnCommandIsShownAndInterrupted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	leavesNothing(t, p)
	w := openPane(t, p, 80, 24)
	w.expect("Send a message")
	w.enter(`!cat; seq 500000; printf '\033[2Jthe %s\n' end >&2; touch made; exit 3`)
	w.expect("500000\nthe end", "status 3")
	if _, err := os.Stat(filepath.Join(p.Dir, "made")); err != nil {
		t.Error(err)
	}
	w.enter(`!trap 'echo not yet' INT; echo waiting; while :; do sleep 0.1; done`)
	w.expect("\nwaiting", "esc interrupt")
	w.press("C-c")
	w.expect("\nnot yet")
	w.press("C-c")
	w.expect("status 1")
	w.enter("!echo left behind; sleep 600")
	w.expect("\nleft behind")
	w.press("C-q")
	w.expect("hmz left with 0")
}

func TestRealClaudeIsCompactedFromTheTerminal(t *testing.T) {
	p, model := realClaude().project(t)
	leavesNothing(t, p)
	model.SetScript(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Text: "the gist"} })
	p.Write(".hmz/flows/twice.star", `
def main(ctx):
    session = ctx.agents.actor.session()
    session.turn("remember marmalade")
    session.turn("and toast")
    return session.turn(ctx.human.ask("Next?")).text

flow(main, agents = {"actor": agent()}, task = "optional")
`)
	p.Write(".hmz/defaults.yaml", "flows:\n  twice:\n    agents: {actor: claude}\n")
	w := openPane(t, p, 80, 30)
	w.expect("✓ claude")
	w.enter("$twice")
	w.expect("Next?")
	w.enter("/compact")
	w.expect("before its next turn")
	w.enter("go on")
	w.expect("claude compacted the conversation", "✓ done")
	requests := model.Requests()
	if last := requests[len(requests)-1]; !last.Said(testmodel.User, "go on") || last.Said(testmodel.User, "marmalade") {
		t.Error("the last request does not have the summary in place of the first prompt")
	}

	w.enter("$chat hello")
	w.expect("› hello", "Worked for", "Send a message")
	w.enter("/compact")
	w.expect("› /compact", "claude compacted the conversation", "Send a message")
	w.press("C-q")
	w.expect("hmz left with 0")
}
