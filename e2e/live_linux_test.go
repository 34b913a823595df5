package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
)

func TestADetachedRunWaitsForItsAnswer(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Setenv("HUMANIZE_DAEMON", "off") // which exec does not read
	d.hmz(2, "needs a task", "exec", "--detach", "-f", "once", "-a", "scripted", "--result", "end.json")
	d.fileHas(filepath.Join(d.Dir, "end.json"), `"how":"refused"`)
	d.hmz(2, "regular file", "exec", "--detach", "-f", "ask", "-a", "scripted", "--result", "/dev/null")
	d.hmz(2, "no run is live", "epic", "answer", "1")

	epic := d.detach("once", "--result", "end.json", "ASK<<Which colour?>>")
	d.asks(epic)
	host := d.pids("host")[0]
	if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", host)); log != filepath.Join(epicDir(t, d.Project, epic), "host.log") {
		t.Errorf("the run's stderr is %s", log)
	}
	if group, _ := syscall.Getpgid(host); group != host {
		t.Errorf("process %d is in group %d", host, group)
	}
	term := openTerminal(t, d.Command("epic", "log", "-f"))
	term.expect("Which colour?", "hmz epic answer")
	elsewhere := d.Command("epic", "answer", "green")
	elsewhere.Env = append(elsewhere.Env, "TMPDIR="+t.TempDir())
	if got := d.Wait(elsewhere); got.Code != 0 {
		t.Fatalf("from another TMPDIR: %+v", got)
	}
	term.expect("ann@cli", "green", "answer: green", "done")
	term.exits(0)
	if end := d.Read("end.json"); !strings.Contains(end, `"value":"answer: green"`) {
		t.Errorf("the result is %s", end)
	}
	d.hmz(2, "the run is over", "epic", "say", epic, "hello")
	d.wantValue(d.detach("ask", "--human", "away"), "")
}

func TestOfAnswersAtOnceOneWins(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.flow("twice", `return ctx.human.ask("Which?", options = ["a", "b", "c", "d"]) + ctx.human.ask("And?")`)
	epic := d.detach("twice")
	d.shows("4. d", "epic", "log")
	var racing sync.WaitGroup
	results := make([]rig.Result, 4)
	for i := range results {
		racing.Go(func() { results[i] = d.Run("epic", "answer", "--question", "q1", fmt.Sprint(i+1)) })
	}
	racing.Wait()
	var won []byte
	for i, got := range results {
		if got.Code == 0 {
			won = append(won, "abcd"[i])
		} else if !strings.Contains(got.Stderr, "answered first") {
			t.Errorf("a loser got %+v", got)
		}
	}
	d.shows("And?", "epic", "show")
	d.hmz(0, "", "epic", "answer", "!")
	d.wantValue(epic, string(won)+"!")
}

func TestAPlainExecCanBeDirectedToo(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.flow("three", `print("got", [ctx.human.ask("Question %d?" % i) for i in range(2)])`, `ctx.human.ask("Last?")`)
	term := openTerminal(t, d.Command("exec", "-f", "three", "-a", "scripted"))
	term.expect("\x1b]9;hmz: asks: Question 0?\x1b\\\a", prompt)
	d.hmz(0, "", "epic", "answer", "far")
	term.expect("ann@cli: far", "Question 1?", prompt)
	term.press("near\n")
	term.expect(`got ["far", "near"]`, "Last?")
	d.hmz(0, "is stopped", "epic", "stop")
	term.expect("stopped -- ann@cli stopped the run")
	term.exits(1)
}

func TestSayingSteersATurnOrWaitsForTheNext(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	const secret = "typed-in-a-command-line" // which the canary may not be
	d.Setenv("SOME_KEY", secret)
	d.flow("talk", "s = ctx.agents.worker.session()", `first = s.turn("SAY<<ready>> HANG<<600>>").text`, `ctx.human.ask("Go on?")`,
		`return [first, s.turn("second").text, s.turn("third").text]`)
	epic := d.detach("talk")
	d.shows("● ready", "epic", "log")
	d.hmz(2, "worker, worker/1", "epic", "say", "--to", "nobody", "hello")
	d.hmz(2, "nothing to say", "epic", "say", " ")
	d.hmz(0, "", "epic", "say", "SAY<<steered>>")
	d.asks(epic)
	d.hmz(0, "", "epic", "say", "--to", "worker/1", "later "+secret)
	d.hmz(0, `"later **`, "epic", "show", "--json")
	d.hmz(0, "ann@cli to worker: later **", "epic", "log")

	// The words outlast a stop, and change nothing that is replayed.
	d.hmz(0, "is stopped", "epic", "stop")
	epic = d.hmz(0, "going on from", "exec", "--detach", "--resume")
	d.asks(epic)
	d.hmz(0, "", "epic", "answer", "yes")
	if got := d.value(epic); !strings.HasPrefix(got, "[steered second\n\nlater **") || !strings.HasSuffix(got, "** third]") {
		t.Errorf("the flow returned %q", got)
	}
}

func TestASideQuestionIsReadOnlyUnseenAndPaidFor(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--no-fence"}} {
		d := newDeck(t)
		d.flow("talk", `ctx.human.ask("Begin?")`, "s = ctx.agents.worker.session()", `s.turn("marmalade")`, `ctx.human.ask("Go on?")`,
			`return [ctx.usage().output_tokens, s.turn("HISTORY<<>>").text]`)
		epic := d.detach("talk", flags...)
		d.asks(epic)
		d.hmz(0, "<steps>", "epic", "say", "--aside", "what is up?") // there is no session to fork yet
		d.hmz(0, "", "epic", "answer", "yes")
		d.shows("Go on?", "epic", "show")
		d.hmz(0, "marmalade", "epic", "say", "--aside", "HISTORY<<>>")
		d.hmz(0, "tried", "epic", "say", "--aside", "RUN<<touch written; echo tried>>")
		d.hmz(0, "", "epic", "answer", "yes")
		d.wantValue(epic, "[400 marmalade]")
		if there(filepath.Join(d.Dir, "written")) {
			t.Error("a side question wrote a file")
		}
		for _, name := range []string{"resume.jsonl", "events.jsonl"} {
			if text, err := os.ReadFile(filepath.Join(epicDir(t, d.Project, epic), name)); err != nil || strings.Contains(string(text), "tried") {
				t.Errorf("%s has a side question (%v)", name, err)
			}
		}
	}
}

func TestStoppingOneOfSeveralRuns(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	first, second := d.detach("once", "SAY<<ready>> HANG<<600>>"), d.detach("once", "SAY<<ready>> HANG<<600>>")
	d.hmz(2, first, "epic", "stop")
	d.hmz(2, second, "epic", "say", "hello")
	d.shows("● ready", "epic", "log", first)
	d.hmz(0, "worker: SAY<<ready>>", "epic", "show", first)
	d.hmz(0, "is stopped", "epic", "stop", "--force", first)
	d.hmz(0, second+" is stopped", "epic", "stop")
	d.hmz(2, "the run is over", "epic", "stop", second)
}

func TestAReaderThatNeverReadsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.flow("flood", `ctx.human.ask("Begin?")`, `ctx.agents.worker.turn("EVENTS<<30000>>")`, `return "over"`)
	epic := d.detach("flood")
	blocked, suspended := d.Command("epic", "log", "-f"), d.Command("epic", "log", "-f")
	_, err := blocked.StdoutPipe()
	must(t, err)
	d.start(blocked)
	d.start(suspended)
	d.shows("ann@cli#3", "epic", "show", "--json")
	must(t, suspended.Process.Signal(syscall.SIGSTOP))
	d.asks(epic)
	d.hmz(0, "", "epic", "answer", "yes")
	d.wantValue(epic, "over")
	if last := d.hmz(0, "event 30000", "epic", "log", "--tail", "5"); strings.Contains(last, "event 29990") {
		t.Errorf("the last five events are %q", last)
	}
	waitUntil(t, "the run's process has gone", func() bool { return len(d.pids("host")) == 0 })
}
