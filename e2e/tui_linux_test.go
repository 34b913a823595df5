package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"hmz.local/sdk/plugin/testmodel"
)

const pickFlow = `"""Works, and then asks."""

def main(ctx):
    said = ctx.agents.actor.turn(ctx.task).text
    return said + " in " + ctx.human.ask("Which colour?", options = ["red", "blue"])

flow(main, agents = {"actor": agent()})
`

func TestSteerLeaveAndAnswerFromASecondTerminal(t *testing.T) {
	p, model := realClaude().project(t)
	leavesNothing(t, p)
	model.SetScript(testmodel.Obey)
	p.Write(".hmz/flows/pick.star", pickFlow)
	p.Write(".hmz/defaults.yaml", "flows:\n  pick:\n    agents: {actor: claude}\n")

	first := openPane(t, p, 80, 24)
	first.expect("✓ claude")
	first.enter("$pick RUN<<touch began; until [ -e go ]; do sleep 0.1; done>>")
	waitUntil(t, "claude works", func() bool { _, err := os.Stat(filepath.Join(p.Dir, "began")); return err == nil })
	first.expect("Steer the agent")
	first.enter("SAY<<painted>>")
	first.expect("\n› SAY<<painted>>\n\n", "Steer the agent")
	first.press("C-q")
	first.expect("still going")
	first.press("d")
	first.expect("goes on", "hmz left with 0")
	p.Write("go", "")

	second := openPane(t, p, 60, 30)
	second.expect("● painted", "Which colour?", "2. blue")
	second.enter("2")
	second.expect("✓ done", "painted in blue")
	second.press("Up", "Up")
	second.expect("─\n› SAY<<painted>>")
	second.press("C-c", "C-q")
	second.expect("hmz left with 0")
	if ended := newestEpic(t, p); ended["state"] != "done" || ended["value"] != "painted in blue" {
		t.Errorf("the epic is %v", ended)
	}
}

func TestAChatSurvivesEscapesAPasteAndAResize(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	leavesNothing(t, p)
	p.Write(".hmz/defaults.yaml", "flows:\n  chat:\n    agents: {assistant: scripted}\n")
	p.Write("paste", strings.Repeat("漢字 0123456789\n", 1<<16)+"SAY<<all of it came>>")
	w := openPane(t, p, 80, 24)
	w.expect("Send a message")
	w.enter(`RUN<<printf 'wide \033]2;stolen\007\033[2J漢字'>>`)
	w.expect("wide 漢字", "Worked for", "Send a message")
	w.tmux("resize-window", "-x", "60", "-y", "20")
	w.expect("\n" + strings.Repeat("─", 60) + "\n› Send a message")
	w.tmux("load-buffer", "paste")
	w.tmux("paste-buffer", "-p")
	w.expect("[pasted 65.5k lines]")
	w.press("Enter")
	w.expect("● all of it came", "Send a message")
	if title := w.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "stolen") {
		t.Errorf("the agent set the title to %s", title)
	}
	w.enter("/exit")
	w.expect("hmz left with 0")
	waitUntil(t, "the chat is done", func() bool { return newestEpic(t, p)["state"] == "done" })
}

func TestAKilledRunIsNamedAndResumed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	leavesNothing(t, p)
	p.Write(".hmz/flows/pick.star", pickFlow)
	hmz := p.Command("exec", "-f", "pick", "-a", "scripted", "--human", "wait", "SAY<<drawn>>")
	_, err := hmz.StdinPipe()
	must(t, err)
	must(t, hmz.Start())
	waitUntil(t, "the run asks", func() bool { return strings.Contains(p.Run("epic", "log").Stdout, "Which colour?") })
	w := openPane(t, p, 80, 24)
	w.expect("1. red")
	stopWith(t, hmz, syscall.SIGKILL)
	w.expect("process has gone")
	w.enter("/resume")
	w.expect("1. red")
	w.press("Down", "Enter")
	w.expect("drawn in red")
	w.press("C-q")
	w.expect("hmz left with 0")
}

func TestAnIdleInterfaceWritesNothingAndNoColour(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	leavesNothing(t, p)
	p.Setenv("NO_COLOR", "1")
	p.Write(".hmz/flows/ask.star", "flow(lambda ctx: ctx.human.ask('Ready?'))\n")
	term := openTerminal(t, p.Command()) // which answers no query
	term.expect("Send a message")
	term.press("$ask\r")
	term.expect("Ready?")
	// A slow machine only makes this wait longer.
	waitUntil(t, "nothing is written for longer than any clock's step", func() bool {
		shown := len(term.screen())
		time.Sleep(1500 * time.Millisecond)
		return len(term.screen()) == shown
	})
	term.press("yes\r")
	term.expect("done")
	term.press("\x11")
	term.exits(0)
	for _, colour := range []string{"31m", "32m", "33m", "34m", "38;"} {
		if strings.Contains(term.screen(), colour) {
			t.Errorf("wrote %s under NO_COLOR", colour)
		}
	}
}
