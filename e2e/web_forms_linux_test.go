package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

const sortFlow = `def main(ctx):
    """Sorts the rows."""
    return ctx.params.sort_key

flow(
    main,
    endless = True,
    agents = {"worker": agent(local = "read", online = "none", hosts = ["docs.example.com"])},
    params = {"sort_key": param.string("name"), "api_key": param.string("")},
)
`

const commentedSettings = `# My machines.
runtimes:
  ssh:
    # old: {host: retired}
    spare: {host: 127.0.0.1}
    box:
      host: 127.0.0.1 # the lab
      env: {KEPT: hush, GONE: one}
`

// holds waits for the first visible match of selector to have a value.
func (b *browser) holds(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s?.value === %q", showing(selector, ""), value))
}

// act presses a button in the table's row that has the words.
func (b *browser) act(row, button string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(e => e && (e.click(), true))([...%s?.querySelectorAll('button') ?? []].find(e => e.textContent === %q))", showing("tr", row), button))
}

func (b *browser) storesNoSecret() {
	b.t.Helper()
	if stored := b.eval("JSON.stringify([sessionStorage, localStorage, location.href])"); strings.Contains(stored, rig.Canary) {
		b.t.Errorf("the browser stores a secret: %s", stored)
	}
}

func TestWebForms(t *testing.T) {
	t.Parallel()
	b, d := newBrowser(t), newDeck(t)
	d.Write(".hmz/flows/sort.star", sortFlow)
	d.writeHome(".hmz/settings.yaml", commentedSettings)
	p := openPortal(d)
	b.open(p.url)
	settings := func() string {
		text, err := os.ReadFile(filepath.Join(d.Home, ".hmz/settings.yaml"))
		must(t, err)
		return string(text)
	}
	editRuntimes(b, settings)
	editAccountsAndFallbacks(b, settings)
	cancelASlowAdd(b, d)
	keepTheStartForm(b, d)
}

func editRuntimes(b *browser, settings func() string) {
	b.click("nav a", "Settings")
	b.click(".tabs a", "Runtimes")
	b.act("ssh@box", "Edit")
	b.holds("[name=host]", "127.0.0.1")
	b.set("[name=host]", "h:22")
	b.press("[name=variable]", "ADDED")
	b.press("[name=value]", rig.Canary)
	b.click("[name='remove GONE']", "")
	b.click("dialog .primary", "Save")
	b.sees("dialog [role=alert]", "runtimes.ssh.box.env.ADDED")
	b.storesNoSecret()

	b.eval(`location.hash = "#/flows"`)
	b.sees("td", "Sorts the rows")
	b.eval("history.back()")
	b.act("ssh@box", "Edit")
	b.holds("[name=host]", "h:22")
	b.holds("[name=value]", rig.Canary)
	b.set("[name=value]", "two")
	b.click("dialog .primary", "Save")
	b.sees("dialog [role=alert]", "the number under port")
	b.sees("[name=host][aria-invalid]", "")
	b.looksRight("runtime-edit")
	b.set("[name=host]", "127.0.0.2")
	b.click("dialog .primary", "Save")
	b.sees("td", "127.0.0.2")
	b.act("ssh@spare", "Remove")
	b.click("dialog button", "Remove")
	b.sees(".toast", "Removed ssh@spare")
	want := "# My machines.\nruntimes:\n  ssh:\n    # old: {host: retired}\n\n    box:\n      host: 127.0.0.2 # the lab\n      env: {KEPT: hush, ADDED: two}\n"
	if settings() != want {
		b.t.Errorf("the settings are\n%s", settings())
	}
}

func addAccount(b *browser, name, key, url string) {
	b.click("button", "Add an account")
	b.set("[name=cli]", "scripted")
	b.set("[name=name]", name)
	b.set("[name=HMZ_SCRIPTED_KEY]", key)
	b.set("[name=HMZ_SCRIPTED_URL]", url)
	b.storesNoSecret()
	b.click("dialog .primary", "Add")
}

func editAccountsAndFallbacks(b *browser, settings func() string) {
	url, _, _ := startPickyModel(b.t)
	b.click(".tabs a", "Accounts")
	addAccount(b, "paid", "a-wrong-key", url)
	b.sees("td", "key refused")
	b.act("scripted@paid", "Test")
	b.sees(".toast", "edit the account to give it another")
	b.looksRight("accounts-refused")
	b.act("scripted@paid", "Edit")
	b.set("[name=key]", rig.Canary)
	b.looksRight("account-edit")
	b.click("dialog .primary", "Save")
	b.sees(".toast", "ok  scripted@paid")
	b.sees("td", "ready")

	b.click(".tabs a", "Fallbacks")
	b.click("button", "Add a fallback")
	b.set("[name=cli]", "scripted")
	b.set("[data-scope] [name=cli]", "scripted")
	b.click("dialog .primary", "Add")
	b.sees("dialog [role=alert]", "cannot be its own fallback")
	b.set("[data-scope] [name=account]", "paid")
	b.reload()
	b.click("button", "Add a fallback")
	b.holds("[data-scope] [name=account]", "paid")
	b.click("dialog .primary", "Add")
	b.act("scripted@paid", "Edit")
	b.holds("[data-scope] [name=account]", "paid")
	b.looksRight("fallback-edit")
	b.press("[name=tries]", "3\r")
	b.sees("td", "3")
	if !strings.Contains(settings(), "  - spec: scripted\n    to: [scripted@paid]\n    tries: 3\n") {
		b.t.Errorf("the settings are\n%s", settings())
	}

	b.click(".tabs a", "Accounts")
	b.sees("th", "fingerprint")
	b.act("scripted@paid", "Remove")
	b.click("dialog button", "Remove")
	b.sees(".toast", "scripted falls back to scripted@paid")
}

func cancelASlowAdd(b *browser, d deck) {
	asked := make(chan struct{}, 10)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer silent.Close()
	addAccount(b, "slow", rig.Canary, silent.URL)
	waitUntil(b.t, "the server is asked for its models", func() bool { return len(asked) > 0 })
	b.click("dialog button", "Cancel")
	waitUntil(b.t, "the account is gone", func() bool {
		_, err := os.Stat(filepath.Join(d.Home, ".hmz/providers/scripted/slow"))
		return os.IsNotExist(err)
	})
	b.until(`!document.querySelector("main").textContent.includes("scripted@slow")`)
}

func keepTheStartForm(b *browser, d deck) {
	b.click("nav a", "Flows")
	b.click("td a", "sort")
	b.sees("li", "Can read the folder that it works in, but not change it.")
	b.sees("li", "can reach only docs.example.com")
	b.click("main a", "Start")
	b.set("[name=cli]", "scripted")
	b.press("[name=sort_key][type=text]", "age")
	b.set("[name=api_key][type=password]", rig.Canary)
	b.click("button", "Start run")
	b.sees("[role=alert]", "so it needs one; set a limit under Budget")
	b.press("[name='budget.duration']", "5m")
	kept := func() {
		b.t.Helper()
		b.holds("[name=flow]", "sort")
		b.holds("[name=sort_key]", "age")
		b.holds("[name='budget.duration']", "5m")
	}

	b.set("[name=workspace]", b.t.TempDir()) // which has no such flow
	b.sees("section [role=alert]", "sort")
	b.click("button", "Start run")
	b.sees("footer [role=alert]", "was not started")
	b.looksRight("start-moved")
	kept()
	b.set("[name=workspace]", d.Dir)
	b.until(`!document.querySelector("section [role=alert]")`)
	kept()

	b.click("nav a", "Flows")
	b.sees("td", "Sorts the rows")
	b.click("header a", "Start")
	kept()
	b.holds("[name=api_key]", rig.Canary)
	b.storesNoSecret()
	b.reload()
	kept()
	b.holds("[name=api_key]", "")

	b.eval(`(window.online = fetch, window.fetch = () => Promise.reject(new TypeError("offline")))`)
	b.click("button", "Start run")
	b.sees("footer [role=alert]", "does not answer")
	kept()
	b.eval("window.fetch = online")
	b.click("button", "Start run")
	b.until(`location.hash.startsWith("#/runs/")`)
	d.wantValue(b.eval("location.hash.slice(7)"), "age")
	b.click("header a", "Start")
	b.holds("[name=sort_key]", "age") // hmz remembers it, since it is no secret

	// What hmz remembered stays too, in a workspace that has the flow and has never run it.
	other := filepath.Join(b.t.TempDir(), ".hmz/flows")
	must(b.t, os.MkdirAll(other, 0o755))
	must(b.t, os.WriteFile(filepath.Join(other, "sort.star"), []byte(strings.Replace(sortFlow, "the rows", "other rows", 1)), 0o644))
	b.set("[name=workspace]", filepath.Join(other, "../.."))
	b.sees("small", "Sorts other rows")
	kept()
}
