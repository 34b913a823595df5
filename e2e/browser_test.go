package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"hmz.local/sdk/plugin/sandbox"
)

// shotsVar names a folder for pictures of the pages. Without it none is taken.
const shotsVar = "HMZ_TEST_SHOTS"

// A browser is a tab of the real Chromium. A script's exception, or anything that
// the content security policy has to block, fails the test.
type browser struct {
	t   *testing.T
	tab context.Context //nolint:containedctx // chromedp's handle on the tab
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		giveUp := t.Skip
		if os.Getenv("CI") == "true" {
			giveUp = t.Fatal
		}
		giveUp("chromium is not installed: run scripts/servers.sh")
	}
	sandbox.Program(t, "node") // gives up unless the network is only loopback
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.WindowSize(1280, 860),
		chromedp.NoInheritEnv, chromedp.Env(sandbox.Env(t)...), chromedp.StartTimeout(time.Minute), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true))
	allocator, end := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		_ = chromedp.Cancel(tab) // lets it finish with its folders; end kills what is left
		closeTab()
		end()
		watching.Wait()
	})
	must(t, chromedp.Do(tab))
	console := chromedp.Console(tab)
	watching.Go(func() {
		for message, err := range console {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the page's console: %s", message)
			}
		}
	})
	return &browser{t, tab}
}

func inTab[T any](b *browser, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, time.Minute)
	defer cancel()
	got, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return got
}

func (b *browser) open(url string) {
	b.t.Helper()
	inTab(b, "opening the page", chromedp.Navigate(url))
}

func (b *browser) reload() {
	b.t.Helper()
	inTab(b, "reloading", chromedp.Reload())
}

// eval returns a JavaScript expression's value as a string.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return inTab(b, expression, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
}

// until waits for a JavaScript expression to be truthy.
func (b *browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval("!!("+expression+")") != "true"; time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; the page says:\n%.3000s", expression, b.eval("document.body.innerText.replace(/\\s+/g, ' ')"))
		}
	}
}

// showing is an expression for the first visible match of selector that has the words.
func showing(selector, words string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))", selector, words)
}

func (b *browser) sees(selector, words string) {
	b.t.Helper()
	b.until(showing(selector, words))
}

func (b *browser) click(selector, words string) {
	b.t.Helper()
	b.until("(e => e && !e.disabled && (e.click(), true))(" + showing(selector, words) + ")")
}

// press types keys into an element; "\r" is Enter.
func (b *browser) press(selector, keys string) {
	b.t.Helper()
	b.until("(e => e && (e.focus(), true))(" + showing(selector, "") + ")")
	inTab(b, "typing", chromedp.KeyEvent(keys))
}

// looksRight wants the page to fit a phone, and takes its pictures if they are asked for.
func (b *browser) looksRight(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 844}, {"dark", "dark", 1280, 860}, {"light", "light", 1280, 860}} {
		inTab(b, "resizing", chromedp.EmulateViewport(screen.width, screen.height))
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		must(b.t, err)
		b.eval("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
		if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			b.t.Errorf("%s is wider than a screen of %d px", name, screen.width)
		}
		if dir := os.Getenv(shotsVar); dir != "" {
			time.Sleep(300 * time.Millisecond) // for transitions
			must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+screen.name+".png"), inTab(b, "capturing", chromedp.CaptureScreenshot()), 0o644))
		}
	}
}
