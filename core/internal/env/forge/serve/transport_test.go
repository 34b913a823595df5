package serve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hmz.local/core/internal/env/forge"
	"hmz.local/sdk/plugin/failure"
)

// A script stands in for the network. Each answer is "STATUS|HEADER: VALUE|...|BODY", and the last one repeats.
type script struct {
	answers []string
	asked   []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	parts := strings.Split(s.answers[min(len(s.asked), len(s.answers)-1)], "|")
	var sent []byte
	if r.Body != nil {
		sent, _ = io.ReadAll(r.Body)
	}
	s.asked = append(s.asked, fmt.Sprintf("%s %s %s", r.URL.Host, r.Header.Get("Authorization"), sent))
	status, err := strconv.Atoi(parts[0])
	if err != nil {
		return nil, errors.New(parts[0])
	}
	answer := &http.Response{StatusCode: status, Header: http.Header{}, Request: r, Body: io.NopCloser(strings.NewReader(parts[len(parts)-1]))}
	for _, header := range parts[1 : len(parts)-1] {
		name, value, _ := strings.Cut(header, ": ")
		answer.Header.Set(name, value)
	}
	return answer, nil
}

func TestTransport(t *testing.T) {
	const (
		ok       = "200|{}"
		atEpoch  = "Date: Thu, 01 Jan 1970 00:00:00 GMT"
		spent    = "403|" + atEpoch + "|X-RateLimit-Remaining: 0|X-RateLimit-Reset: "
		tooQuick = `403|{"message": "You have exceeded a secondary rate limit."}`
	)
	for name, test := range map[string]struct {
		method   string
		answers  []string
		kind     failure.Kind
		says     string
		requests int
		waits    time.Duration // on the test's own clock
	}{
		"a primary limit":         {"POST", []string{spent + "90|{}", ok}, "", "", 2, 90 * time.Second},
		"a long primary limit":    {"", []string{spent + "3000|{}"}, failure.Throttled, "try again after", 1, 0},
		"a reset that has passed": {"", []string{spent + "0|{}"}, failure.Throttled, "", 10, 511 * time.Second},
		"GitLab's limit":          {"", []string{"429|" + atEpoch + "|RateLimit-Remaining: 0|RateLimit-Reset: 7|", ok}, "", "", 2, 7 * time.Second},
		"Retry-After":             {"POST", []string{"403|Retry-After: 30|{}", ok}, "", "", 2, 30 * time.Second},
		"Retry-After as a date":   {"", []string{"429|" + atEpoch + "|Retry-After: Thu, 01 Jan 1970 00:00:09 GMT|", ok}, "", "", 2, 9 * time.Second},
		"a secondary limit":       {"", []string{tooQuick, tooQuick, ok}, "", "", 3, 3 * time.Minute},
		"a limit without an end":  {"", []string{"429|"}, failure.Throttled, "", 5, 15 * time.Minute},
		"a hiccup":                {"PATCH", []string{"502|<html>", "reset", ok}, "", "", 3, 1500 * time.Millisecond},
		"a server that is down":   {"", []string{"connection refused"}, failure.Dropped, "cannot reach forge.example", 3, 1500 * time.Millisecond},
		"a POST that may be done": {"POST", []string{"502|", ok}, failure.Dropped, "502", 1, 0},
		"a bad token":             {"", []string{`401|{"message": "no canary\u001b[2J"}`}, failure.Refused, `"no ****\x1b[2J" to GET /x; the token from A_TOKEN`, 1, 0},
		"no right":                {"", []string{"403|X-RateLimit-Remaining: 9|X-RateLimit-Reset: 9|{}"}, failure.Denied, "may do this in o/r", 1, 0},
		"nothing there":           {"", []string{"404|"}, failure.NotFound, "may see o/r", 1, 0},
		"a second pull request":   {"POST", []string{`422|{"message": "Failed", "errors": [{"message": "It already exists."}]}`}, failure.Conflict, "Failed: It already", 1, 0},
		"a renamed repository":    {"POST", []string{"307|Location: /y|", ok}, "", "", 2, 0},
		"a POST made a GET":       {"POST", []string{"301|Location: /y|", ok}, failure.Denied, "git remote set-url", 1, 0},
		"another host":            {"", []string{"302|Location: https://sub.forge.example/x|", ok}, failure.Denied, "does not follow", 1, 0},
		"another port":            {"", []string{"302|Location: https://forge.example:8443/x|", ok}, failure.Denied, "does not follow", 1, 0},
		"plain http":              {"", []string{"302|Location: http://forge.example/x|", ok}, failure.Denied, "does not follow", 1, 0},
		"a circle":                {"", []string{"302|Location: /x|"}, failure.Denied, "does not follow", 6, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := &script{answers: test.answers}
				carrier := &transport{
					server: forge.Server{Repository: "o/r", Token: "canary", TokenFrom: "A_TOKEN"},
					api:    &url.URL{Scheme: "https", Host: "forge.example"}, next: network,
				}
				request, _ := http.NewRequest(cmp.Or(test.method, "GET"), "https://forge.example/x", strings.NewReader("sent"))
				start := time.Now()
				answer, err := carrier.client().Do(request)
				if err == nil {
					answer.Body.Close()
				}
				said := ""
				if known, ok := errors.AsType[*failure.Error](err); ok {
					said = known.Message
				}
				if failure.KindOf(err) != test.kind || !strings.Contains(said, test.says) || strings.Contains(said, "canary") {
					t.Errorf("got %q: %v", failure.KindOf(err), err)
				}
				isOdd := func(asked string) bool { return test.method != "" && asked != "forge.example Bearer canary sent" }
				if len(network.asked) != test.requests || time.Since(start) != test.waits || slices.ContainsFunc(network.asked, isOdd) {
					t.Errorf("over %s, it asked %q", time.Since(start), network.asked)
				}
			})
		})
	}
}

func TestWhereGitHubsAPILies(t *testing.T) {
	for web, want := range map[string]string{
		"https://github.com":          "https://api.github.com/ https://api.github.com/graphql",
		"https://acme.ghe.com":        "https://api.acme.ghe.com/ https://api.acme.ghe.com/graphql",
		"https://api.example:8443/gh": "https://api.example:8443/gh/api/v3/ https://api.example:8443/gh/api/graphql",
	} {
		address, _ := url.Parse(web)
		root := githubAPI(address)
		graphQL, _ := root.Parse("../graphql")
		if got := fmt.Sprint(root, " ", graphQL); got != want {
			t.Errorf("%s: got %s", web, got)
		}
	}
}

func FuzzEndOfALog(f *testing.F) {
	f.Add("one line\n", uint16(3))
	f.Add("é line\n", uint16(40000))
	f.Add("x", uint16(65535))
	f.Fuzz(func(t *testing.T, line string, times uint16) {
		line = strings.ReplaceAll(strings.ToValidUTF8(line[:min(len(line), 50)], "?"), "\ufeff", "") + "\n"
		log := strings.Repeat(line, int(times)) + "the end\n"
		got, err := endOf(strings.NewReader(log))
		before, isEnd := strings.CutSuffix(log, got)
		if err != nil || !isEnd || len(got) > logLimit || len(got) < min(len(log), logLimit-len(line)) || before != "" && !strings.HasSuffix(before, "\n") {
			t.Errorf("of %d bytes it kept %d, from %.20q: %v", len(log), len(got), got, err)
		}
	})
}
