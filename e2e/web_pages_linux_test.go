package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"hmz.local/e2e/internal/rig"
)

const shipFlow = `def main(ctx):
    """Builds a change, <img src=x> and ships it.

    The worker gets the task once, and the flow pushes what it made.
    """
    ctx.agents.worker.turn(ctx.task)
    ctx.trusted("push", check = True)
    return "%d %s" % (ctx.params.rounds, ctx.params.tone)

flow(
    main,
    agents = {"worker": agent(), "reviewer": agent(optional = True)},
    envs = {"lab": env(optional = True)},
    params = {"rounds": param.int(3, min = 1, help = "How often to try"), "tone": param.choice("calm", choices = ["calm", "bold"])},
    trusted = {"push": ["true", "origin"]},
)
`

// set gives the first visible match of selector a value, as a person's choice would.
func (b *browser) set(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => e && (e.value = %q, e.dispatchEvent(new Event("change", {bubbles: true})), true))(%s)`, value, showing(selector, "")))
}

func TestWebPagesSetUpAndStartARun(t *testing.T) {
	t.Parallel()
	b, d := newBrowser(t), newDeck(t)
	url, _, _ := startPickyModel(t)
	d.Write(".hmz/flows/ship.star", shipFlow)
	d.Write("big.yaml", "- {say: done, tokens: 4200, cost: 1.25}\n")
	d.writeHome(".ssh/config", "Host lab\n  HostName 127.0.0.1\n")
	p, file := openThroughFile(d)
	b.open(p.origin + "/#/usage")
	b.sees("[role=alert]", "not signed in")
	b.open("file://" + file)
	waitUntil(t, "the file has led to the page", func() bool { // which no script can wait for
		at, _ := chromedp.Run(b.tab, chromedp.Evaluate[string](`document.querySelector("main") ? location.href : ""`))
		return at == p.origin+"/"
	})
	b.click("nav a", "Usage")
	b.sees(".empty", "No turns")

	b.click("nav a", "Settings")
	b.click("label", "Show details")
	d.fileHas(filepath.Join(d.Home, ".hmz/settings.yaml"), "details: true")
	b.looksRight("settings")
	b.click(".tabs a", "Accounts")
	b.click("button", "Add an account")
	b.set("[name=cli]", "scripted")
	b.press("[name=name]", "paid")
	b.press("[name=HMZ_SCRIPTED_KEY]", rig.Canary)
	b.press("[name=HMZ_SCRIPTED_URL]", "nowhere\r")
	b.sees("dialog [role=alert]", "URL")
	b.looksRight("account-add")
	b.set("[name=HMZ_SCRIPTED_URL]", url)
	b.click("dialog .primary", "Add")
	b.sees("td", "scripted@paid")
	b.click("button", "Test")
	b.sees(".toast", "ok  scripted@paid")
	b.looksRight("accounts")

	b.click(".tabs a", "Fallbacks")
	b.click("button", "Add a fallback")
	b.set("[name=cli]", "scripted")
	b.set("[name=account]", "paid")
	b.set("[data-scope] [name=cli]", "scripted")
	b.looksRight("fallback-add")
	b.press("[name=tries]", "2\r")
	b.sees("td", "scripted@paid")
	b.looksRight("fallbacks")
	b.click("td button", "Remove")
	b.click("dialog button", "Remove")
	b.sees(".empty", "No fallbacks")

	b.click(".tabs a", "Runtimes")
	b.click("button", "Import ssh hosts")
	b.click("dialog .primary", "Import")
	b.sees("td", "ssh@lab")
	b.click("button", "Add a runtime")
	b.press("[name=name]", "box")
	b.looksRight("runtime-add")
	b.press("[name=host]", "127.0.0.1\r")
	b.sees("td", "ssh@box")
	b.looksRight("runtimes")
	b.click("td button", "Remove")
	b.click("dialog button", "Remove")
	b.sees(".toast", "Removed ssh@")

	b.click("nav a", "Flows")
	b.sees("td", "<img src=x>")
	b.looksRight("flows")
	b.click("td a", "ship")
	b.sees("pre", `["true", "origin"]`)
	b.looksRight("flow")
	b.click("main a", "Start")
	b.set("[name=cli]", "scripted")
	b.press("[name=model]", "big.yaml")
	b.press("[name=task]", "Mend the build")
	b.looksRight("start")
	b.set("[name=tone]", "bold")
	b.click("label", "push")
	b.press("[name=rounds]", "0\r")
	b.sees("[role=alert]", "rounds")
	b.looksRight("start-refused")
	b.set("[name=rounds]", "5")
	b.click("button", "Start run")
	b.until(`location.hash.startsWith("#/runs/")`)
	d.wantValue(b.eval("location.hash.slice(7)"), "5 bold")
	p.call("flow?name=ship", "", 200, `"chosen":"5"`)

	d.hmz(0, "", "exec", "-f", "once", "-a", "scripted", "hello")
	b.click("nav a", "Usage")
	b.sees(".totals", "≥ $1.25")
	b.sees(".totals", "1 turn unpriced")
	b.looksRight("usage")

	b.click("nav a", "Settings")
	b.click("button", "Forget")
	b.click("dialog button", "Forget")
	b.sees(".toast", "forgotten")
	p.call("flows", "", 200, `"last":""`)
}
