package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdp "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
)

func TestTheWebsKeyStaysOnItsPort(t *testing.T) {
	t.Parallel()
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, r.URL, r.Header)
	}))
	t.Cleanup(neighbour.Close)
	b := browse(newDeck(t))
	b.until(`location.search === ""`)
	key, origin := b.eval(`localStorage.getItem("key")`), b.eval("location.origin")

	b.open(neighbour.URL + "/api/runs")
	seen := b.eval(`document.body.innerText + document.cookie + JSON.stringify(localStorage)`)
	if len(key) < 32 || strings.Contains(seen, key) || strings.Contains(seen, "Cookie") {
		t.Errorf("a server on another port sees %s", seen)
	}

	b.open(origin + "/#/flows") // as a new tab would, with no key in its address
	b.sees("main", "rlar")
}

// download clicks a button, and returns the file that the browser saves.
func (b *browser) download(button string) (name, content string) {
	b.t.Helper()
	dir := b.t.TempDir()
	_, err := chromedp.Call(b.tab, cdp.SetDownloadBehavior, cdp.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	must(b.t, err)
	b.click("button", button)
	waitUntil(b.t, "the file is saved", func() bool {
		saved, _ := os.ReadDir(dir)
		if len(saved) != 1 {
			return false
		}
		name = saved[0].Name()
		return !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, ".crdownload")
	})
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(b.t, err)
	return name, string(data)
}
