package e2e

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
)

// A terminal runs one command, and keeps all that it shows.
type terminal struct {
	t    *testing.T
	cmd  *exec.Cmd
	keys *os.File

	mu    sync.Mutex // guards shown
	shown strings.Builder
	seen  int // how much of shown expect has passed
}

func openTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	t.Helper()
	cmd.Env = append(cmd.Env, "TERM=xterm")
	keys, err := pty.Start(cmd)
	must(t, err)
	term := &terminal{t: t, cmd: cmd, keys: keys}
	go func() {
		for chunk := make([]byte, 4096); ; {
			n, err := keys.Read(chunk)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.shown.Write(chunk[:n])
			term.mu.Unlock()
		}
	}()
	t.Cleanup(func() {
		keys.Close()
		if t.Failed() {
			t.Logf("the terminal showed %q", term.screen())
		}
	})
	return term
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.shown.String()
}

// expect waits for each text in turn.
func (term *terminal) expect(texts ...string) {
	term.t.Helper()
	for _, text := range texts {
		waitUntil(term.t, "the terminal shows "+text, func() bool {
			at := strings.Index(term.screen()[term.seen:], text)
			if at >= 0 {
				term.seen += at + len(text)
			}
			return at >= 0
		})
	}
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	_, err := term.keys.WriteString(keys)
	must(term.t, err)
}

func (term *terminal) exits(want int) {
	term.t.Helper()
	_ = term.cmd.Wait()
	if code := term.cmd.ProcessState.ExitCode(); code != want {
		term.t.Errorf("exit code %d, want %d", code, want)
	}
}

const (
	prompt = "> "
	ctrlC  = "\x03"
	ctrlD  = "\x04"
)

func TestChatAtATerminal(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, newProject(t).Command("exec", "-f", "chat", "-a", "scripted", "SAY<<Hello\x1b]0;title\a!>>"))
	term.expect("Hello!", "Worked for", prompt)
	term.press("ASK<<Which colour?>>\n")
	term.expect("is working", "Which colour?", prompt)
	term.press("green\n")
	term.expect("answer: green", "Worked for", prompt)
	term.press(ctrlD)
	term.expect("hmz epic show")
	term.exits(0)
	if screen := term.screen(); strings.Count(screen, "Hello!") != 1 || strings.Count(screen, "\x1b]") != strings.Count(screen, "\x1b]9;hmz: ") {
		t.Error("want the answer once, and without its control sequence")
	}
}

func TestAQuestionThatTimedOutTakesNoLaterReply(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("ask.star", `
def main(ctx):
    print("first:", attempt(lambda: ctx.human.ask("Quick?", timeout = 0.2)).error.kind)
    print("second:", ctx.human.ask("Which?", options = ["red", "blue"]))
    ctx.human.ask("And then?")

flow(main)
`)
	term := openTerminal(t, p.Command("exec", "-f", "./ask.star"))
	term.expect("first: timeout", "Which?", "1.", "red", "2.", "blue", prompt)
	term.press("2\n")
	term.expect("second: blue", "And then?", prompt)
	term.press(ctrlC)
	term.expect("stopped -- received SIGINT")
	term.exits(130)
}

func TestCtrlCStopsATurnUnderTheClock(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, newProject(t).Command("exec", "-f", "once", "-a", "scripted", "HANG<<600>>"))
	term.expect("Working for", "\r\x1b[K", "Working for")
	term.press(ctrlC)
	term.expect("stopped -- received SIGINT")
	term.exits(130)
}
