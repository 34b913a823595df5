package web

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func guarded(t *testing.T) *Server {
	t.Helper()
	s, err := Listen(t.Context(), t.TempDir(), 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.listener.Close() })
	post(s, "echo", func(_ *http.Request, body struct{ Text string }) (any, error) { return len(body.Text), nil })
	s.get("echo", func(*http.Request) (any, error) { return nil, nil })
	return s
}

// asPage returns a request as the interface's own page would send it.
func asPage(s *Server, method, target, body string) *http.Request {
	r := httptest.NewRequestWithContext(s.ctx, method, target, strings.NewReader(body))
	r.Host, r.RemoteAddr = "127.0.0.1:"+s.port, "127.0.0.1:50000"
	r.Header = http.Header{"Origin": {"http://" + r.Host}, "Content-Type": {"application/json"}, "Sec-Fetch-Site": {"same-origin"}}
	r.Header.Set("Authorization", "Bearer "+s.key)
	return r
}

func served(s *Server, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func TestGuards(t *testing.T) {
	s := guarded(t)
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	instead := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header = http.Header{name: {value}} }
	}
	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	sized := func(size int) string { return `{"text":"` + strings.Repeat("a", size-len(`{"text":""}`)) + `"}` }
	for _, test := range []struct {
		name, request, body string
		change              func(*http.Request)
		want                int
	}{
		{"a sound request", "POST /api/echo", `{"text":"a"}`, nil, 200},
		{"localhost", "GET /api/echo", "", host("localhost:1"), 200},
		{"IPv6", "GET /api/echo", "", host("[::1]:1"), 200},
		{"another host", "GET /api/echo", "", host("example.test"), 403},
		{"a host that starts as the loopback", "GET /", "", host("127.0.0.1.example.test:1"), 403},
		{"another peer", "GET /", "", func(r *http.Request) { r.RemoteAddr = "192.0.2.1:1" }, 403},
		{"a wrong key", "GET /?key=wrong", "", nil, 403},
		{"an empty key", "GET /?key=", "", nil, 403},
		{"no key", "GET /api/echo", "", header("Authorization", ""), 401},
		{"a wrong key in the header", "GET /api/echo", "", header("Authorization", "Bearer wrong"), 401},
		{"a cookie", "GET /api/echo", "", instead("Cookie", "hmz-"+s.port+"="+s.key), 200},
		{"a stream with the key", "GET /api/echo?key=" + s.key, "", instead("Accept", "text/event-stream"), 200},
		{"a stream with a wrong key", "GET /api/echo?key=wrong", "", instead("Accept", "text/event-stream"), 401},
		{"a wrong cookie", "GET /api/echo", "", instead("Cookie", "hmz-"+s.port+"=wrong"), 401},
		{"another port's cookie", "GET /api/echo", "", instead("Cookie", "hmz-1="+s.key), 401},
		{"the key in a link", "GET /api/echo?key=" + s.key, "", instead("Cookie", ""), 401},
		{"a static file with no key", "GET /app.js", "", instead("Cookie", ""), 200},
		{"a file outside static", "GET /../server.go", "", nil, 404},
		{"a POST to a static file", "POST /app.js", "{}", nil, 404},
		{"no such route", "GET /api/nothing", "", nil, 404},
		{"no origin", "POST /api/echo", "{}", header("Origin", ""), 403},
		{"another port's origin", "POST /api/echo", "{}", header("Origin", "http://127.0.0.1:1"), 403},
		{"another port's page", "GET /api/echo", "", header("Sec-Fetch-Site", "same-site"), 403},
		{"a form", "POST /api/echo", "{}", header("Content-Type", "text/plain"), 415},
		{"no length", "POST /api/echo", "{}", func(r *http.Request) { r.ContentLength = -1 }, 411},
		{"1 MiB", "POST /api/echo", sized(1 << 20), nil, 200},
		{"a byte more", "POST /api/echo", sized(1<<20 + 1), nil, 413},
		{"a list", "POST /api/echo", "[]", nil, 400},
		{"null", "POST /api/echo", "null", nil, 400},
		{"two objects", "POST /api/echo", "{}{}", nil, 400},
		{"an unknown field", "POST /api/echo", `{"txet":""}`, nil, 400},
		{"a wrong type", "POST /api/echo", `{"text":1}`, nil, 400},
	} {
		method, target, _ := strings.Cut(test.request, " ")
		r := asPage(s, method, target, test.body)
		if test.change != nil {
			test.change(r)
		}
		w := served(s, r)
		if got := w.Body.String(); w.Code != test.want || w.Code != 200 && !strings.HasPrefix(got, `{"error":"`) || strings.Contains(got, s.key) {
			t.Errorf("%s: got %d %.200s, want %d", test.name, w.Code, got, test.want)
		}
		for name, want := range map[string]string{
			"Content-Security-Policy": "default-src 'self';", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY",
		} {
			if got := w.Header().Get(name); !strings.HasPrefix(got, want) || strings.Contains(got, "unsafe") {
				t.Errorf("%s: %s is %q", test.name, name, got)
			}
		}
	}
}

func TestOnlyAScriptGetsACookie(t *testing.T) {
	s := guarded(t)
	if key, _ := base64.RawURLEncoding.DecodeString(s.key); len(key) != 32 || s.key == guarded(t).key {
		t.Errorf("the key has %d bytes, or two servers share it", len(key))
	}
	if address := s.listener.Addr().String(); address != "127.0.0.1:"+s.port {
		t.Errorf("it listens on %s", address)
	}
	w := served(s, asPage(s, "GET", s.URL(), ""))
	want := "hmz-" + s.port + "=" + s.key + "; Path=/api/; HttpOnly; SameSite=Strict"
	if got := w.Header(); w.Code != http.StatusSeeOther || got.Get("Location") != "/" || got.Get("Set-Cookie") != want {
		t.Errorf("got %d %v", w.Code, got)
	}
	browser := asPage(s, "GET", s.URL(), "")
	browser.Header.Set("Sec-Fetch-Dest", "document")
	if w := served(s, browser); w.Code != http.StatusOK || w.Header().Get("Set-Cookie") != "" {
		t.Errorf("a browser got %d %v", w.Code, w.Header())
	}
}
