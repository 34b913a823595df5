package update

import (
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/config/version"
)

func TestWhatReplacesWhat(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1.10.0", "1.9.0"}: true, {"1.0.0", "1.0.0-rc.1"}: true,
		{"1.0.0", "1.0.0"}: false, {"1.0.0+b", "1.0.0+a"}: false, {"0.9.0", "1.0.0"}: false,
		{"2.0.0-rc.1", "1.0.0"}: false, {"2.0.0", "dev"}: false, {"2", "1.0.0"}: false, {"", "1.0.0"}: false,
	} {
		if got := (Release{Version: pair[0]}).Replaces(pair[1]); got != want {
			t.Errorf("%q replaces %q: got %t", pair[0], pair[1], got)
		}
	}
}

func TestPlainHTTPIsOnlyForTheLoopback(t *testing.T) {
	for text, want := range map[string]bool{
		"https://a.invalid/": true, "http://127.0.0.1:1/": true, "http://[::1]/": true, "http://LOCALHOST/": true,
		"http://a.invalid/": false, "http://127.0.0.1.invalid/": false, "http://localhost@a.invalid/": false, "file:///x": false,
	} {
		address, _ := url.Parse(text)
		if err := checkTransport(address); (err == nil) != want {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTheVariableOutranksTheBuild(t *testing.T) {
	defer func(was string) { defaultFeed = was }(defaultFeed)
	defaultFeed = "built-in"
	for value, want := range map[string]Feed{"\t mine \r": "mine", "": "", "OFF": "", "0": "", "no": "", "None": ""} {
		t.Setenv("HUMANIZE_RELEASES", value)
		if got, err := ConfiguredFeed(); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", value, got, err)
		}
	}
	must(t, os.Unsetenv("HUMANIZE_RELEASES"))
	if got, _ := ConfiguredFeed(); got != "built-in" {
		t.Errorf("got %q", got)
	}
}

func TestTheNoticeAsksOnceADay(t *testing.T) {
	here, site := installed(t, nil), publish(t, "1.1.0", nil)
	path, _ := lastCheckPath()
	expect := func(from Installation, want string, asked int32) {
		t.Helper()
		if got := from.notice(t.Context(), Feed(site.url)); (got == "") != (want == "") || !strings.Contains(got, want) || site.asked.Load() != asked {
			t.Fatalf("got %q after %d requests, want %q after %d", got, site.asked.Load(), want, asked)
		}
	}
	nextDay := func(feed string) {
		site.feed = feed
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-askEvery)))
	}
	must(t, os.WriteFile(path, []byte(`{"latest": "9.0.0"}`), 0o600)) // of some other feed
	expect(Installation{here.Path, "dev"}, "", 0)
	expect(here, "hmz 1.1.0 is out, and this is 1.0.0: run `hmz update`", 1)
	expect(Installation{t.TempDir() + "/Cellar/hmz", "1.0.0"}, "brew upgrade", 1)
	expect(Installation{here.Path, "1.1.0"}, "", 1)
	nextDay("broken")
	expect(here, "1.1.0", 2)
	expect(here, "1.1.0", 2)
	nextDay(`{"version":"2.0.0-rc.1"}`)
	expect(here, "", 3)
	if text, _ := os.ReadFile(path); strings.Contains(string(text), "canary") {
		t.Errorf("it kept the feed's token: %s", text)
	}
}

func FuzzParseRelease(f *testing.F) {
	f.Add([]byte(feedText("1.2.3", "a.tar.gz", nil)))
	f.Add([]byte(feedText("1.2.3+\x1b[2J", "file:///a", nil)))
	server, _ := sourceOf("https://a.invalid/feed.json")
	f.Fuzz(func(t *testing.T, text []byte) {
		release, err := parseRelease(text)
		if err == nil && (!version.Valid(release.Version) || strings.ContainsAny(release.Version, "\x1b\n /")) {
			t.Errorf("it took the version %q", release.Version)
		}
		release.feed = server
		if from, _, err := release.ours(); err == nil && from.local() {
			t.Errorf("it would read %s", from.url)
		}
	})
}
