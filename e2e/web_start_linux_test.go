package e2e

import "testing"

func TestWebStartsARunOnABranch(t *testing.T) {
	t.Parallel()
	b, d := newBrowser(t), newDeck(t)
	d.Write(".hmz/defaults.yaml", "branch: true\nflows:\n  once:\n    agents: scripted\n")
	d.Write(".hmz/flows/triage.star", "flow(lambda ctx: ctx.forge.repository().name, forge = True)\n")
	shellPasses(t, d.Project, "git add .; git commit -qm start")
	p := openPortal(d)
	b.open(p.url)
	b.sees("nav a", "Flows")

	b.open(p.origin + "/#/start?flow=triage")
	b.click("label", "Allow the forge")
	b.set("[name=destination]", "pull request")
	b.looksRight("start-forge")
	b.click("button", "Start run")
	b.sees("[role=alert]", "remote") // so the run was allowed, and has looked for the forge

	b.set("[name=flow]", "once")
	b.sees("legend", "worker")
	b.holds("[name=destination]", "pull request")
	b.click("button", "Reset")
	b.until(`document.querySelector("[name=destination]").value === "branch"`)
	b.press("[name=task]", "RUN<<echo made > work.txt>>")
	b.press("[name=branch]", "tidy/up\r")
	b.sees(".run-title", "on tidy/up")
	b.sees(".run-title", "done")
	b.looksRight("run-branch")
	shellPasses(t, d.Project, `test ! -e work.txt; test "$(git show tidy/up:work.txt)" = made`)

	// A name of hmz's choosing must survive the way to the run's own process.
	d.Write(".hmz/defaults.yaml", "flows:\n  once:\n    agents: scripted\n")
	p.call("held/start", `{"flow": "once", "task": "hello", "destination": "branch"}`, 200, "name")
	d.shows("hmz/", "epic", "show")
	p.call("held/start", `{"flow": "once", "task": "hello", "destination": "moon"}`, 409, "cannot go to")

	b.open(p.origin + "/#/runs/" + d.detach("once", "--at", "+9h", "later"))
	b.sees(".notice", "It waits until")
	b.looksRight("run-waiting")
	b.click("button", "Stop")
	b.sees(".run-title", "stopped")
}
