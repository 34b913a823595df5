//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// browse starts `hmz web` and signs a browser in.
func browse(d deck) *browser {
	d.t.Helper()
	b := newBrowser(d.t)
	// On a busy machine a test can outlast the time that the rig gives one command.
	timed := d.Command("web", "--no-open")
	server := exec.CommandContext(d.t.Context(), timed.Path, timed.Args[1:]...)
	server.Dir, server.Env = timed.Dir, timed.Env
	printed, err := server.StdoutPipe()
	must(d.t, err)
	d.start(server)
	address, err := bufio.NewReader(printed).ReadString('\n')
	must(d.t, err)
	b.open(strings.TrimSpace(address))
	return b
}

func (b *browser) visit(hash string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("location.hash = %q", hash))
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s\nis %q, want %q", expression, got, want)
	}
}

// numbered is an expression for the numbers of the transcript's messages "event N".
const numbered = `[...document.querySelectorAll("[data-kind=text] .body")].flatMap(e => /^event (\d+)$/.exec(e.textContent)?.[1] ?? []).map(Number)`

func numbersTo(n int) string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprint(i+1))
	}
	return strings.Join(all, ",")
}

const hostileScript = `
- when: why?
  say: Because.
  cost: 0.05
- say: |
    <script>window.owned = 1</script> <img src="http://127.0.0.1:1/a.png" onerror="window.owned = 1">
    [press](javascript:window.owned=1) ![chart](http://127.0.0.1:1/b.png) **bold** and ` + "`<b>code</b>`" + `

    1. first
       - inner
    2. second

    | a | b |
    |---|---|
    | <i>c</i> | d |
  write: {"<b>page.html": "<script>window.owned = 1</script>\n"}
  run: until [ -e .git/go ]; do sleep 0.05; done
  cost: 0.25
`

func TestWebResumeTakesAMendedParam(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Write(".hmz/flows/checks.star", `
def main(ctx):
    while ctx.workspace.exec(ctx.params.check).status:
        halt(ctx.params.check + " fails")
    return "%s passes for %s" % (ctx.params.check, ctx.params.items)

flow(main, params = {"check": param.string("false"), "items": param.list(["a", "b"])})
`)
	halted := execute(t, d.Project, 1, "-f", "checks")
	b := browse(d)
	b.visit("#/runs/" + halted.Epic)
	b.click("button", "Resume with…")
	b.set("dialog [name=check]", "true")
	b.click("dialog button", "Resume with these")
	b.sees(".outcome", `true passes for ["a", "b"]`)
}

func TestWebRunFromStartToResume(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.Write("script.yaml", hostileScript)
	d.Write(".hmz/defaults.yaml", "flows:\n  tour:\n    agents: scripted/script.yaml\n    budget: {duration: 1h}\n")
	d.flow("tour", `ctx.agents.worker.turn(ctx.task)`,
		`for i in range(1, 121):`, `    print("line", i)`,
		`    if i % 40 == 0: ctx.human.ask("Go on from %d?" % i, options = ["red", "blue"])`,
		`return "finished"`)
	b := browse(d)
	b.sees(".empty", "No runs yet")
	b.visit("#/start?flow=tour")
	b.press("[name=task]", "Tour <u>it</u>")
	b.click("button", "Start run")
	b.sees("h1", "Tour <u>it</u>")
	b.sees("summary", "until [ -e")
	b.press(".composer textarea", "EVENTS<<30>>\r")
	b.sees("[data-kind=said]", "EVENTS<<30>>")
	b.sees("[data-kind=took]", "EVENTS<<30>>")
	d.Write(".git/go", "")
	b.reload()
	b.sees(".question", "Go on from 40?")
	b.want(numbered, numbersTo(30))
	b.looksRight("run-live")

	b.want(`[window.owned, document.querySelectorAll("main :is(script, img, u, a[href^=javascript])").length]`, ",0")
	b.want(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin)).length`, "0")
	b.want(`["strong", "code", "ol li ul li", "td", "a[href$='b.png']"].map(tag => document.querySelector(".markdown " + tag).textContent)`, "bold,<b>code</b>,inner,<i>c</i>,image: chart")
	b.sees(".markdown", "[press](javascript:window.owned=1)")

	b.click(".question button", "blue")
	b.reload()
	b.sees(".question", "Go on from 80?")
	b.press(".composer textarea", "red\r")
	b.sees(".question", "Go on from 120?")
	b.sees("[data-kind=printed]", "line 120")
	b.want(`[...document.querySelectorAll("[data-kind=printed] .body")].map(e => e.textContent.slice(5))`, numbersTo(120))
	b.want(`[...document.querySelectorAll("[data-kind=answered] p")].map(e => e.innerText.split("\n").at(-1))`, "blue,red")

	b.press(".composer textarea", "why?")
	b.click("button", "Ask aside")
	b.sees(".aside .markdown", "Because.")
	b.click("button.agent", "worker")
	b.until(`!document.querySelector("[data-kind=printed]")`)
	b.want(numbered, numbersTo(30))

	b.click(".chip", "1 file changed")
	b.sees(".file", "<b>page.html")
	b.sees(".diff .added", "<script>window.owned = 1</script>")
	b.click(".turns button", "All changes")
	b.sees(".patch h2", "All changes")
	b.sees(".diff .added", "<script>window.owned = 1</script>")
	b.click(".tabs button", "Timeline")
	b.click(".timeline .steps button", "worker: Tour")
	b.sees(".picked", "$0.25")
	b.click("button", "Model calls and tools")
	b.click(".timeline .steps button", "tool")
	b.sees(".picked", "until [ -e")
	b.press(".chart", "+")
	b.until(`new Set(document.querySelector(".range").textContent.split(" of ")).size == 2`)
	b.want("window.owned", "undefined")

	b.click("button", "Stop")
	b.click("button", "Resume")
	b.sees(".run-title", "resumes an earlier run")
	b.click(".question button", "red")
	b.sees(".outcome", "finished")
	b.sees(".run-figures", "$0.30") // the turn and the side question of the run that it resumes
	if name, content := b.download("Export"); !strings.HasSuffix(name, ".tar.gz") || !strings.HasPrefix(content, "\x1f\x8b") {
		t.Errorf("the export is %s, and starts with %.8q", name, content)
	}

	b.visit("#/runs?status=done")
	b.until(`document.querySelectorAll("a.run-row").length == 1`)
	b.press("[type=search]", "nothing like it")
	b.sees(".hits", "No transcript has these words")

	b.visit("#/usage?days=14")
	b.until(`document.querySelector("[aria-label=Period]")?.value == 14`)
}

func TestWebScrollsALongTranscript(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.flow("flood", `ctx.agents.worker.turn("EVENTS<<100000>>")`, `ctx.human.ask("More?", options = ["yes"])`, `ctx.agents.worker.turn("EVENTS<<2000>>")`)
	b := browse(d)
	d.asks(d.detach("flood", "-b", "duration=1h"))
	b.visit("#/live")
	whole := "(all => all.length > 100 && all.length <= 600 && all.every((n, i) => n == all[0] + i))(" + numbered + ")"
	b.sees(".entry", "event 100000")
	b.until(`(document.querySelector(".scroller").scrollTop = 0, ` + numbered + `[0] < 99000)`)
	b.want(whole, "true")
	b.click(".jumps button", "Start")
	b.until(numbered + "[0] == 1")
	b.until(`(document.querySelector(".scroller").scrollTop = 1e9, ` + numbered + `.at(-1) > 1000)`)
	b.want(whole, "true")
	b.click(".jumps button", "Latest")
	b.sees(".entry", "event 100000")
	b.want(`performance.getEntriesByType("resource").reduce((bytes, r) => bytes + r.decodedBodySize, 0) < 3e6`, "true")

	b.click(".question button", "yes")
	b.sees("[data-kind=ended]", "done")
	b.want(whole+" && "+numbered+".at(-1)", "2000")

	// A line of marks that never close must not hold up the page.
	b.want(`import("/run/markdown.js").then(({markdown}) => ["[", "**a", "[a](", "`+"`a``"+`", "> ", "- ", "_a ", "|-", " "].every(
		mark => markdown("|\n" + mark.repeat(10000) + "z").textContent.endsWith("z")))`, "true")
	b.want(fuzzParsers, "")
}

// fuzzParsers gives the page's parsers random runs of their own marks, and returns a text that became markup or was changed.
const fuzzParsers = `Promise.all(["markdown", "changes", "syntax"].map(name => import("/run/" + name + ".js"))).then(([{markdown}, {parsePatch}, {Colourer}]) => {
	const marks = ["\n", "\n", " ", "  ", "a", "*", "**", "_", "~~", "\x60", "\x60\x60\x60", "[", "![", "](", ")", "javascript:x", "http://h/", "\\", "|", "---",
		"> ", "- ", "1. ", "# ", "<img src=x>", "\"", "diff --git ", "@@ -1 +1 @@", "+", "/*", "*/", "//", "'", "'''", "if", "1"];
	for (let round = 0, seed = 1; round < 5000; round++) {
		const text = Array.from({length: 24}, () => marks[(seed = seed * 48271 % 2147483647) % marks.length]).join("");
		parsePatch(text);
		const colourer = new Colourer(["a.go", "a.py", "a.sh", "a.html", "a.sql"][round % 5]);
		if (text.split("\n").some(line => colourer.line(line).map(part => part.textContent ?? part).join("") != line)) return text;
		if (markdown(text).querySelector(":not(p, h3, hr, pre, code, blockquote, ul, ol, li, table, thead, tbody, tr, th, td, strong, em, del, a[href^=http])")) return text;
	}
	return "";
})`

func TestWebOptionsThatAreNumbers(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.flow("workers", `return "took " + ctx.human.ask("How many?", options = ["2", "4", "8"])`)
	b := browse(d)
	b.visit("#/runs/" + d.detach("workers"))
	b.click(".question button", "4") // the second, and 2 is an option too
	b.sees(".outcome", "took")
	b.want(`document.querySelector(".outcome").textContent`, "took 4")
}
