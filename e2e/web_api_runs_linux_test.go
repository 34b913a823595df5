package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

// A webRun is a run as the API gives it.
type webRun struct {
	Name, Standing, Needs, Latest string
	ContinuedBy                   string `json:"continued_by"`
	Waiting                       struct{ On, Text string }
	Chain                         []struct{ State string }
	Raise                         []struct{ Param, Was, Spent string }
	Total                         struct {
		Cost, Seconds float64
		Shares        []struct {
			Account string
			Output  int
		}
	}
}

func (r webRun) costs(dollars string) bool { return fmt.Sprintf("%.2f", r.Total.Cost) == dollars }

type webChains struct{ Attention, Runs []webRun }

// fetched posts a body, or with none gets, and wants an answer.
func fetched[T any](p portal, route, body string) T {
	p.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	status, text := p.send(method, p.origin+"/api/"+route, body)
	if status != http.StatusOK {
		p.t.Fatalf("%s %s: got %d %s", route, body, status, text)
	}
	return decode[T](p.t, text)
}

// awaitRun waits until the newest run fits.
func (p portal) awaitRun(what string, fits func(webRun) bool) (run webRun) {
	p.t.Helper()
	waitUntil(p.t, "the newest run "+what, func() bool {
		was := run.Standing
		run = fetched[webChains](p, "chains", "").Runs[0]
		if run.Standing != was {
			p.t.Logf("awaiting a run that %s: %+v", what, run)
		}
		return fits(run)
	})
	return run
}

func (p portal) awaitStanding(standing string) webRun {
	p.t.Helper()
	return p.awaitRun("is "+standing, func(run webRun) bool { return run.Standing == standing })
}

func TestWebShowsAKilledRunAndItsResumesAsOne(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.writeHome(".hmz/settings.yaml", "prices: {paid.yaml: {input: 0, output: 10000}, scripted: {input: 0, output: 10000}}")
	d.Write("paid.yaml", "- {when: first, say: A Marmalade jar, tokens: 150}\n- {when: second, say: more marmalade, tokens: 60}\n")
	d.flow("paid", `ctx.agents.worker.turn("first")`, `ctx.human.ask("Go on?")`, `ctx.agents.worker.turn("second")`, `ctx.agents.worker.turn("second")`)
	first := d.hmz(0, "", "exec", "--detach", "-f", "paid", "-a", "scripted/paid.yaml", "-b", "cost=2")
	p := openPortal(d, "--no-open")
	if run := p.awaitStanding("waiting"); run.Waiting.Text != "Go on?" || !run.costs("1.50") {
		t.Errorf("with an open question: %+v", run)
	}
	p.call("chains", "", 200, `"attention":[{"name":"`+first)
	p.call("chains?status=running", "", 200, `"runs":[]`)
	p.call("runs/"+first+"/undo", "", 200, "is still running")

	for _, pid := range d.pids("host") {
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	if run := p.awaitStanding("killed"); run.Needs != "kill" || !run.costs("1.50") || run.Total.Seconds <= 0 {
		t.Errorf("after the kill: %+v", run)
	}
	second := fetched[webRun](p, "held/resume", fmt.Sprintf(`{"run":%q}`, first)).Name
	p.awaitStanding("waiting")
	d.hmz(0, "", "epic", "answer", second, "yes")
	p.awaitStanding("stopped")
	if run := fetched[webRun](p, "runs/"+second, ""); !run.costs("2.10") || run.Needs != "budget" || fmt.Sprint(run.Raise) != "[{budget.cost 2 2.10}]" {
		t.Errorf("over its budget: %+v", run)
	}
	p.call("held/resume", fmt.Sprintf(`{"run":%q}`, second), 409, "raise budget.cost above 2.10")
	p.call("held/resume", fmt.Sprintf(`{"run":%q,"params":{"budget.cost":"2.05"}}`, second), 409, "raise budget.cost above 2.10")

	third := fetched[webRun](p, "held/resume", fmt.Sprintf(`{"run":%q,"params":{"budget.cost":"5"}}`, second)).Name
	p.awaitStanding("done")
	if all := fetched[webChains](p, "chains", ""); len(all.Runs) != 1 || len(all.Attention) != 0 || fmt.Sprint(all.Runs[0].Chain) != "[{unfinished} {stopped} {done}]" {
		t.Errorf("at the end: %+v", all)
	}
	if run := fetched[webRun](p, "runs/"+first, ""); run.Latest != third || run.Standing != "done" || !run.costs("2.70") {
		t.Errorf("the first epic: %+v", run)
	}
	p.call("runs/"+third+"/search?q=a+marmalade", "", 200, `"run":"`+first)
	p.call("search?q=MARMALADE+JAR", "", 200, `"before":"A ","match":"Marmalade jar"`)
}

func TestWebCountsNetChangesAndActsOnARun(t *testing.T) {
	t.Parallel()
	s := newSample(t, map[string]string{".hmz/flows/rounds.star": `
def main(ctx):
    done = 0
    while done < ctx.params.rounds:
        done += 1
        work("try %d" % done, ctx.agents.worker.turn, "RUN<<echo %d >count; echo %s | tee -a tasks>>" % (done, ctx.task))
        if done == 3 or ctx.task == "more":
            return [{"rounds": done}]
    fail("not done after %d round(s)" % done)

flow(main, agents = {"worker": agent()}, params = {"rounds": param.int(2)})
`})
	d := adoptDeck(t, s.Project)
	d.hmz(1, "not done after 2", "exec", "-f", "rounds", "-a", "scripted", "first")
	p := openPortal(d, "--no-open")
	name := p.awaitStanding("failed").Name
	p.call("runs/"+name, "", 200, `"raise":[{"param":"rounds","was":"2"`)
	p.call("held/resume", fmt.Sprintf(`{"run":%q}`, name), 409, "raise rounds above 2")
	last := fetched[webRun](p, "held/resume", fmt.Sprintf(`{"run":%q,"params":{"rounds":"3"}}`, name)).Name
	p.awaitStanding("done")
	p.call("runs/"+last, "", 200, `"table":{"columns":["rounds"],"rows":[["3"]]}`)
	p.call("runs/"+name+"/changes", "", 200, `"added":4,"removed":0,"patch"`)
	p.call("runs/"+name+"/changes?stat", "", 200, `"path":"count","status":"added","ignored":false,"omitted":false,"added":1,"removed":0`)
	p.call("runs/"+last+"/changes?item=try+2", "", 200, `"added":2,"removed":1,"net":false`)
	p.call("runs/"+last+"/changes?item=none", "", 404, "no item")
	p.call("runs/"+last+"/board", "", 200, `"name":"try 3"`)
	p.call("runs/"+name+"/timeline?item=try+2", "", 200, `"kind":"turn","item":"try 2"`)

	undo := fmt.Sprintf(`{"run":%q}`, name)
	s.sh("echo mine >count")
	p.call("runs/"+name+"/undo", "", 200, `"conflicts":["count`)
	p.call("held/undo", undo, 409, "conflict")
	s.sh("echo 3 >count")
	p.call("runs/"+name+"/undo", "", 200, `"redo":false,"files":2,"paths":["count","tasks"]`)
	s.prints("cat count", "3\n")
	p.call("held/undo", undo, 200, "Undid")
	p.call("held/undo", undo, 409, "undone already")
	s.sh("test ! -e count")
	p.awaitStanding("undone")
	p.call("held/undo", fmt.Sprintf(`{"run":%q,"redo":true}`, name), 200, "Brought")
	p.awaitStanding("done")

	p.call("held/continue", undo, 409, "say what more")
	next := fetched[webRun](p, "held/continue", fmt.Sprintf(`{"run":%q,"task":"more"}`, name)).Name
	p.awaitStanding("done")
	s.prints("cat tasks", "first\nfirst\nfirst\nmore\n")
	if run := fetched[webRun](p, "runs/"+name, ""); run.ContinuedBy != next {
		t.Errorf("the continued run: %+v", run)
	}
	p.call("held/pr", undo, 409, "remote")
}

func TestWebSaysWhatARunWaitsForAndWhoPaid(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one", "scripted@two")
	var served atomic.Bool
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Key == keyOf("one") && served.Swap(true) {
			return limited(3600)
		}
		return testmodel.Reply{Text: "ok"}
	})
	d := adoptDeck(t, v.Project)
	d.flow("turn", `ctx.agents.worker.turn("MODEL<<a>> MODEL<<b>>")`, `ctx.workspace.exec("sleep 600")`)
	name := d.hmz(0, "", "exec", "--detach", "-f", "turn", "-a", "scripted@one", "--fallback", "scripted@two")
	p := openPortal(d, "--no-open")
	run := p.awaitRun("has paid twice", func(run webRun) bool { return len(run.Total.Shares) == 2 })
	if shares := run.Total.Shares; run.Standing != "running" || shares[0].Account != "one" || shares[0].Output == 0 || shares[1].Output == 0 {
		t.Errorf("after a failover in mid-turn: %+v", run)
	}
	p.call("held/stop", fmt.Sprintf(`{"run":%q}`, name), 200, "")
	p.awaitStanding("stopped")

	for on, args := range map[string][]string{"limit": {"-a", "scripted@one"}, "start": {"-a", "scripted@two", "--at", "+5h"}} {
		name = d.hmz(0, "", append([]string{"exec", "--detach", "-f", "turn"}, args...)...)
		if run := p.awaitStanding("waiting"); run.Waiting.On != on || run.Needs != "" {
			t.Errorf("waiting on its %s: %+v", on, run)
		}
		p.call("held/stop", fmt.Sprintf(`{"run":%q}`, name), 200, "")
		p.awaitStanding("stopped")
	}
}

func TestWebOpensAPullRequestAndTheEndingNamesIt(t *testing.T) {
	repo := newProposing(t, nil)
	ran := repo.hmz(0, `"branch":"fix/it"`, "exec", "--json", "-f", "./turn.star", "-a", "scripted", "--branch=fix/it", "RUN<<echo 1 >one>>")
	if strings.Contains(ran.Stdout, `"pull_request"`) {
		t.Errorf("the ending names a pull request too early: %s", ran.Stdout)
	}
	p := openPortal(adoptDeck(t, repo.Project), "--no-open")
	name := p.awaitStanding("done").Name
	p.call("runs/"+name+"/undo", "", 200, `"branch":"fix/it"`)
	p.call("held/pr", fmt.Sprintf(`{"run":%q,"base":"a..b"}`, name), 409, "a..b")
	p.call("held/pr", fmt.Sprintf(`{"run":%q}`, name), 200, `"number":1`)
	p.call("chains", "", 200, "/pulls/1")
	repo.only()
	repo.hmz(0, `/pulls/1"}`, "epic", "continue", "--pr", "--result", "/dev/stdout", "RUN<<echo 2 >one>>")
}
