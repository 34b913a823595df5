package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func TestOneSocketCarriesManyRunsBehindTheGuards(t *testing.T) {
	askOfRun(t)
	s, err := Listen(t.Context(), os.Getenv("HUMANIZE_HOME"), 0)
	if err != nil {
		t.Fatal(err)
	}
	go s.Serve() //nolint:errcheck // it ends with the test
	own := "http://127.0.0.1:" + s.port
	dial := func(origin, key string) (*websocket.Conn, int) {
		options := &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}, Subprotocols: []string{"hmz", "key." + key}}
		conn, response, err := websocket.Dial(t.Context(), own+"/api/held/socket", options) //nolint:bodyclose // Dial closes it
		if response == nil {
			t.Fatal(err)
		}
		return conn, response.StatusCode
	}
	for _, c := range []struct {
		origin, key string
		want        int
	}{{own, "wrong", 401}, {own, "", 401}, {"", s.key, 403}, {"http://127.0.0.1:1", s.key, 403}} {
		if _, status := dial(c.origin, c.key); status != c.want {
			t.Errorf("from %q: got %d, want %d", c.origin, status, c.want)
		}
	}

	conn, _ := dial(own, s.key)
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	say := func(text string) {
		if err := conn.Write(t.Context(), websocket.MessageText, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	say(`{"watch":"unknown"}`)
	say(`{"watch":"abcdef"}`)
	say(fmt.Sprintf(`{"watch":%q,"after":-1}`, recordedRun))
	got := map[string]string{}
	for gone := 0; gone < 3; {
		var m struct{ Run, Event string }
		_, text, err := conn.Read(t.Context())
		if err != nil || json.Unmarshal(text, &m) != nil {
			t.Fatal(err, string(text))
		}
		got[m.Run] += m.Event[:1]
		if m.Event == "gone" {
			gone++
		}
	}
	if got["unknown"] != "g" || got[recordedRun] != "hsg" || got["abcdef"] != "h"+strings.Repeat("r", 10)+"sg" {
		t.Errorf("got the events %v", got)
	}
	say(`[]`)
	if _, _, err := conn.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("after a bad message: %v", err)
	}
}
