package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Each execution of a turn logs its number and a random word, and answers with both.
const soakFlow = `"""Takes numbered turns in one conversation."""

def main(ctx):
    session = ctx.agents.agent.session()

    def turn(prompt):
        while ctx.params.stubborn:
            tried = attempt(session.turn, prompt)
            if tried.ok:
                return tried.value.text
            if tried.error.kind not in ("killed", "adapter"):
                fail(tried.error)
        return session.turn(prompt).text

    script = "RUN<<read word </proc/sys/kernel/random/uuid; echo %d $word | tee -a turns>>"
    answers = [turn(script % (100000 + n)) for n in range(ctx.params.turns)]
    return {"answers": answers, "history": turn("HISTORY<<>>")}

flow(main, agents = {"agent": agent()}, params = {"turns": param.int(1), "stubborn": param.bool(False)})
`

const (
	firstTurn = 100000 // so that every line of the log is as long as the next
	turnLine  = len("100000 00000000-0000-0000-0000-000000000000\n")
)

// A talk is a soak's job of many turns in one conversation. Each turn changes a file of the checkout.
type talk struct {
	turns int
	// stubborn flows try a failed turn again, so one process takes all their turns. The others are resumed.
	stubborn bool
}

func (talk) files() map[string]string { return map[string]string{"soak.star": soakFlow} }

func (t talk) args() []string {
	return []string{"-f", "./soak.star", "-a", "scripted", "-p", fmt.Sprintf("turns=%d,stubborn=%t", t.turns, t.stubborn)}
}

func (t talk) steps() int { return t.turns }

func (talk) progress(r *soakRun) int {
	info, err := os.Stat(filepath.Join(r.dir, "turns"))
	if err != nil {
		return 0
	}
	return int(info.Size()) / turnLine
}

func (t talk) sparesHost() bool { return t.stubborn }

func (talk) killExplains(e ending) bool { return e.Error == "killed" || e.Error == "adapter" }

// check holds what the flow got against what the agent did, what the epics
// showed and what the conversation remembers.
func (t talk) check(r *soakRun) error {
	log, err := os.ReadFile(filepath.Join(r.dir, "turns"))
	if err != nil {
		return err
	}
	var value struct {
		Answers []string
		History string
	}
	if err := json.Unmarshal(r.last.Value, &value); err != nil {
		return err
	}
	shown := r.results()
	if len(shown) == 0 {
		return fmt.Errorf("the epics of %s have no result", r.dir)
	}
	return checkTurns(t.turns, value.Answers, strings.Split(strings.TrimSpace(string(log)), "\n"), shown, value.History)
}

func checkTurns(turns int, answers, executions, shown []string, history string) error {
	number := func(line string) string { return line[:min(len(line), len("100000"))] }
	last, latest := map[string]string{}, ""
	for _, line := range executions {
		if number(line) < latest {
			return fmt.Errorf("turn %s ran again after turn %s", number(line), latest)
		}
		latest, last[number(line)] = number(line), line
	}
	if len(answers) != turns {
		return fmt.Errorf("the flow got %d answers for %d turns", len(answers), turns)
	}
	for n, answer := range answers {
		name := strconv.Itoa(firstTurn + n)
		if answer != last[name] || answer == "" {
			return fmt.Errorf("the flow got %q for turn %s, which last ran as %q", answer, name, last[name])
		}
		if !strings.Contains(history, "echo "+name) {
			return fmt.Errorf("the conversation has lost turn %s", name)
		}
	}
	for _, result := range shown {
		if result != last[number(result)] {
			return fmt.Errorf("a turn had finished as %q, and then ran or was shown again", result)
		}
		delete(last, number(result))
	}
	return nil
}
