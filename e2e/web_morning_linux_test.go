package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

// A morning is one project, one server and one browser, in which a user looks at the night's runs.
type morning struct {
	deck
	b *browser
}

func (m morning) open(epic string) { m.b.t.Helper(); m.b.visit("#/runs/" + epic) }

// script writes an agent's script outside the project, and returns the agent.
func (m morning) script(name, text string) string {
	m.writeHome(name+".yaml", text)
	return "scripted/" + filepath.Join(m.Home, name+".yaml")
}

// retype replaces what a box holds.
func (b *browser) retype(selector, text string) {
	b.t.Helper()
	b.until("(e => e && (e.select(), true))(" + showing(selector, "") + ")")
	b.press(selector, text)
}

func texts(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)", selector)
}

func TestWebTheMorningAfter(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one", "scripted@two")
	d := adoptDeck(t, v.Project)
	const price = "{input: 0, output: 1000}" // a dollar for 1,000 tokens
	v.settings(fmt.Sprintf("prices:\n  scripted: %s\n  %s/typist.yaml: %[1]s\n  %[2]s/payer.yaml: %[1]s\n", price, d.Home))
	d.Write("notes.txt", "old\n")
	for _, name := range fannedOut {
		d.Write(name, fmt.Sprintf(untypedModule, name))
	}
	g := startGitea(t)
	g.host(d.Project)
	tab := browse(d).tab
	part := func(name string, look func(morning)) {
		t.Run(name, func(t *testing.T) { look(morning{deck{d.Project, t}, &browser{t, tab}}) })
	}

	part("a fan-out", morning.followsAFanOut)
	part("actions", func(m morning) { m.proposesUndoesAndContinues(g) })
	part("the winner", morning.marksTheWinner)
	part("a long timeline", morning.pagesTheTimeline)
	part("what needs the user", morning.mendsWhatNeedsTheUser)
	part("words that did not arrive", morning.keepsWordsThatDidNotArrive)
	part("a failover", func(m morning) { m.booksAFailover(v) })
}

var fannedOut = strings.Fields("app/api.py app/auth.py app/billing.py app/cache.py app/cli.py app/webhooks.py")

const untypedModule = `"""Loads the records of %s."""

LIMIT = 100


def load(name, limit=LIMIT):
    # The newest come first.
    rows = query("select * from records where name = ?", name)
    return sorted(rows, reverse=True)[:limit]
`

// slowItems are the two that wait until they are steered, so that the run stands at 3 of 6.
var slowItems = fannedOut[3:5]

func fanOutScript() (script string) {
	for i, name := range fannedOut {
		script += fmt.Sprintf("- when: hints to %s\n  tokens: %d\n", name, 110+i*70%300)
		if name == "app/billing.py" {
			script += "  fail: \"failed: the module imports a package that is not installed\"\n"
			continue
		}
		if slices.Contains(slowItems, name) {
			script += "  sleep: 600\n"
		}
		script += fmt.Sprintf("  run: 'sed -i \"s/(name, limit=LIMIT)/(name: str, limit: int = LIMIT) -> list/\" %s'\n  say: I gave `load` in %[1]s its types.\n", name)
	}
	return script
}

func (m morning) followsAFanOut() {
	b := m.b
	epic := m.hmz(0, "", "exec", "--detach", "-f", "fan_out", "-a", m.script("typist", fanOutScript()),
		"-p", "items=ls app/*.py", "-p", "ignored=false", "-p", "limit=2", "-b", "cost=10", "Add type hints to {item}")
	m.open(epic)
	b.until(`document.querySelectorAll(".item[data-state=queued]").length == 1`)
	b.sees(".progress", "3 of 6")
	b.sees(".progress", "left")
	b.sees("[data-item='app/billing.py'][data-state=failed]", "imports a package")
	b.sees("[data-item='app/api.py']", "$0.11+1 −1")
	b.looksRight("board-live")

	// An item has one name in every view, and nothing else shows while it is followed.
	b.click(".item button", "app/api.py")
	b.sees(".entry", "in app/api.py its types")
	b.reload()
	b.sees(".following", "app/api.py")
	b.sees(".entry", "in app/api.py its types")
	b.want("[...new Set("+texts(".entry header button")+".map(name => name.split(' / ')[0]))]", "app/api.py")
	b.want(texts(".entry .command")+".filter(command => command.startsWith('git'))", "")
	b.looksRight("item")
	b.click(".tabs button", "Timeline")
	b.sees(".timeline .steps", "app/api.py")
	b.want("[...new Set("+texts(".timeline .steps b")+".map(name => name.trim().split(' / ')[0]))]", "app/api.py")
	b.click(".tabs button", "Changes")
	b.sees(".patch h2", "app/api.py")
	b.want(texts(".file summary b"), "app/api.py")
	b.click("button", "Show all items")
	b.sees(".patch h2", "All changes")
	b.click(".tabs button", "Transcript")
	b.sees(".entry", "in app/auth.py its types")
	b.looksRight("transcript")

	for _, name := range slowItems {
		b.set(".recipient", name)
		b.set(".composer textarea", "Go on.")
		b.click(".composer button", "Send")
		b.until(`document.querySelector(".composer textarea").value == ""`)
	}
	b.click(".tabs button", "Board")
	for _, name := range fannedOut {
		if name != "app/billing.py" {
			b.sees("[data-item='"+name+"']", "landed")
		}
	}
	b.sees(".progress", "6 of 6 1 failed")
	b.until(`document.querySelectorAll(".result tbody tr").length == 6`)
	b.sees(".run-figures", "5 files +5 −5")
	b.looksRight("board")
	b.eval(`document.querySelector(".result").scrollIntoView()`)
	b.looksRight("result")
	b.eval("scrollTo(0, 0)")
	b.click(".tabs button", "Transcript")
	b.sees("[data-kind=ended] table", "app/webhooks.py")
	b.want(`/Traceback|\.star:\d|--resume/.exec(document.body.innerText)`, "null")
	b.click(".tabs button", "Changes")
	b.sees(".diff .added .syntax-keyword", "def")
	b.sees(".diff .syntax-comment", "# The newest come first.")
	b.looksRight("changes")
	b.click(".tabs button", "Timeline")
	b.click(".timeline .steps button", "app/")
	b.looksRight("timeline")
	b.click(".tabs button", "Details")
	b.sees(".details", "Spending by account")
	b.looksRight("details")

	b.press("[type=search]", "ITS TYPES")
	b.until(`document.querySelectorAll(".hit").length == 5`)
	b.looksRight("search")
	b.click(".hit", "app/cache.py")
	b.sees(".entry.marked", "in app/cache.py its types")
	m.open(epic + "/search?item=app/api.py&q=no such words")
	b.sees(".hits", "Only the item")
	b.visit("#/runs?q=package that is not")
	b.click(".hit", "Add type hints to {item} · app/billing.py")
	b.sees(".entry.marked", "not installed")
}

// proposesUndoesAndContinues has three turns that add 10 lines and remove 4, of which git sees +7 −1.
func (m morning) proposesUndoesAndContinues(g *gitea) {
	b := m.b
	m.flow("rounds", `housekeeping(ctx.workspace.exec, "echo bookkeeping")`,
		`for last in [int(ctx.task) + 1, int(ctx.task) - 2, int(ctx.task)]:`, `    ctx.agents.worker.turn("RUN<<seq %d > notes.txt>>" % last)`)
	m.open(execute(m.t, m.Project, 0, "-f", "rounds", "-a", "scripted", "7").Epic)
	b.sees(".run-figures", "1 file +7 −1")
	b.sees(".entry", "seq 7")
	b.want(`document.body.innerText.includes("bookkeeping")`, "false")
	b.click(".tabs button", "Details")
	b.click(".housekeeping .steps button", "echo bookkeeping")
	b.sees(".entry.marked", "echo bookkeeping")

	b.click("button", "Undo")
	b.sees("dialog", "notes.txt")
	b.looksRight("undo")
	b.click("dialog button", "Undo the changes")
	b.sees(".run-title .badge", "undone")
	m.fileHas(filepath.Join(m.Dir, "notes.txt"), "old")
	b.click("button", "Redo")
	b.click("dialog button", "Redo the changes")
	b.sees(".run-title .badge", "done")
	m.fileHas(filepath.Join(m.Dir, "notes.txt"), "7")

	b.click("button", "Pull request")
	b.press("dialog [name=base]", "absent\r")
	b.sees("dialog .notice", "absent")
	b.retype("dialog [name=base]", "main\r")
	b.sees(".run-title a[href$='/pulls/1']", "pull request")
	var pull proposed
	g.api(g.Writer, "GET", g.repo("/pulls/1"), nil, &pull)
	if pull.Base.Ref != "main" {
		m.t.Errorf("the pull request is %+v", pull)
	}

	b.click("button", "Continue")
	b.press("dialog [name=task]", "9")
	b.reload()
	b.click("button", "Continue")
	b.want(`document.querySelector("dialog [name=task]").value`, "9")
	b.click("dialog button", "Start")
	b.sees(".run-title", "continues an earlier run")
	b.sees("[data-kind=ended]", "done")
	m.fileHas(filepath.Join(m.Dir, "notes.txt"), "9")
}

func (m morning) marksTheWinner() {
	b := m.b
	m.open(execute(m.t, m.Project, 0, "-f", "best_of", "-a", "worker=scripted", "-a", "judge="+m.script("judge", "- value: {winner: 2, why: It is shorter.}"),
		"-p", "n=2", "RUN<<(seq 2; pwd) > best.txt>>").Epic)
	b.sees(".item[data-state=done]", "winner")
	b.want(texts(".item .what .badge")+".length", "1")
	b.sees(".run-figures", "1 file +3 −0") // not the loser's too
	b.click(".tabs button", "Changes")
	b.sees(".patch .badge", "winner")
	b.sees(".turns .badge", "winner")
	b.looksRight("winner")
}

// booksAFailover has one turn in which the first account pays for an answer, and the second for two.
func (m morning) booksAFailover(v vendor) {
	v.model.SetScript(func(r testmodel.Request) testmodel.Reply {
		if r.Key == keyOf("one") && v.knocks("one") > 1 {
			return limited(3600)
		}
		return testmodel.Reply{Text: "done"}
	})
	v.settings("prices:\n  scripted: {input: 1000, output: 0}\n")
	m.flow("twice", `ctx.agents.worker.turn("MODEL<<a>> MODEL<<b>>")`)
	m.open(execute(m.t, m.Project, 0, "-f", "twice", "-a", "scripted@one", "--fallback", "scripted@two").Epic + "/details")
	m.b.sees(".facts", "$1.00scripted@one")
	m.b.sees(".facts", "$2.00scripted@two")
}

func (m morning) pagesTheTimeline() {
	b := m.b
	m.flow("many", `for prompt in ["early", "EVENTS<<12000>>", "late"]:`, `    ctx.agents.worker.turn(prompt)`)
	epic := execute(m.t, m.Project, 0, "-f", "many", "-a", "scripted").Epic
	b.eval("performance.clearResourceTimings()")
	m.open(epic + "/timeline")
	b.sees(".timeline .steps", "late")
	b.want(texts(".timeline .steps button")+".length", "1")
	b.click("button", "Earlier")
	b.sees(".timeline .steps", "early")
	b.click("button", "Later")
	b.sees(".timeline .steps", "late")
	b.want(`performance.getEntriesByType("resource").filter(r => /\/trace|outline/.test(r.name)).length`, "0")
}

// mendsWhatNeedsTheUser kills a run after a turn of $1.50, and resumes it for $0.60.
func (m morning) mendsWhatNeedsTheUser() {
	b := m.b
	m.flow("costly", `ctx.agents.worker.turn("first " + ctx.task)`, `ctx.human.ask("Drop the old column too?")`, `ctx.agents.worker.turn("second")`, `ctx.agents.worker.turn("third")`, `return "migrated"`)
	payer := m.script("payer", "[{when: first, tokens: 1500}, {when: second, tokens: 600}, {tokens: 100}]")
	killed := m.hmz(0, "", "exec", "--detach", "-f", "costly", "-a", payer, "-b", "cost=2", "Migrate the orders table")
	m.asks(killed)
	for _, pid := range m.pids("host") {
		must(m.t, syscall.Kill(pid, syscall.SIGKILL))
	}
	m.shows("killed", "epic", "show", killed)
	m.flow("theme", `print(ctx.task)`, `return ctx.human.ask("Which?", options = ["red", "blue"])`)
	asking := m.detach("theme", "Pick the theme's colour")
	m.asks(asking)

	b.visit("#/runs")
	b.sees(".attention", "Asks: Which?")
	b.want(texts(".attention .badge")+".filter(state => state != 'failed')", "waiting,killed")
	b.sees(".attention .run-row:has(.badge.bad)", "$1.50")
	b.looksRight("runs")

	// Seven more pages are live beside this one, which is more than a browser has connections.
	b.click(".run-row", "Pick the theme")
	b.sees(".question", "Which?")
	b.want(`import("/run/feed.js").then(({Feed}) => Promise.all([1, 2, 3, 4, 5, 6, 7].map(() => new Promise(follows => {
		const feed = new Feed({name: "`+asking+`", state: "running"}, {}, new AbortController().signal);
		feed.watchers.push(() => feed.question && follows(feed.question.text));
		feed.follow(0);
	})))).then(all => all.length)`, "7")
	b.looksRight("question")
	b.press(".composer textarea", "blue\r")
	b.sees(".outcome", "blue")

	m.open(killed)
	b.sees(".run-title .badge.bad", "killed")
	b.sees(".run-figures", "$1.50 of $2.00")
	b.click("button.primary", "Resume")
	b.sees(".question", "Drop the old column")
	b.press(".composer textarea", "yes\r")
	b.sees(".outcome", "budget")
	b.sees(".run-figures > :has(.share.bad)", "$2.10 of $2.00")

	b.click("button.primary", "Resume")
	b.sees("dialog", "Raise this: 2.10 is spent")
	b.click("dialog button", "Resume with these")
	b.sees("dialog .notice", "raise budget.cost above 2.10")
	b.retype("dialog [name='budget.cost']", "5")
	b.looksRight("resume")
	b.reload()
	b.click("button.primary", "Resume")
	b.click("dialog button", "Resume with these")
	b.sees(".outcome", "migrated")
	b.sees(".run-figures", "$2.20 of $5.00")

	m.open(killed)
	b.click(".later a", "latest part")
	b.sees(".outcome", "migrated")
	b.visit("#/runs?flow=costly")
	b.sees(".run-row", "resumed 2 times")
	b.want(texts("a.run-row .badge"), "done")
	b.sees("a.run-row", "$2.20")

	m.Write(".hmz/flows/capped.star", `
def main(ctx):
    return "enough" if ctx.params.rounds > 2 else fail("not done after %d round(s); run hmz exec --resume -p rounds=N" % ctx.params.rounds)

flow(main, params = {"rounds": param.int(2)})
`)
	m.open(execute(m.t, m.Project, 1, "-f", "capped").Epic)
	b.sees(".outcome", "resume with the param rounds=N")
	b.click("button.primary", "Resume")
	b.sees("dialog .field:has([name=rounds])", "Raise this")
	b.retype("dialog [name=rounds]", "3\r")
	b.sees(".outcome", "enough")
}

func (m morning) keepsWordsThatDidNotArrive() {
	b, box := m.b, `document.querySelector(".composer textarea").value.trim()`
	m.open(m.detach("ask"))
	b.sees(".question", "Which?")
	b.press(".composer textarea", "my long answer")
	b.reload()
	b.sees(".question", "Which?")
	b.want(box, "my long answer")
	for _, pid := range m.pids("host") {
		must(m.t, syscall.Kill(pid, syscall.SIGKILL))
	}
	b.sees(".run-title .badge", "killed")
	b.press(".composer textarea", "\r")
	b.sees(".desk .notice.bad", "Not sent")
	b.want(box, "my long answer")
	b.want(`/ --?[a-z]/.exec(document.querySelector(".desk").innerText)`, "null")
}
