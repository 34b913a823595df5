package web

import (
	"crypto/subtle"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strings"
)

const (
	bodyLimit = 1 << 20
	policy    = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	signIn    = "open the address that `hmz web` printed; each start has a new key"
)

// ServeHTTP is the only way to a route, so none can miss a guard.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		"X-Frame-Options": "DENY", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	var err error
	switch {
	case !loopback(r.RemoteAddr) || !loopback(r.Host): // a site can point its own name at 127.0.0.1
		err = fail(http.StatusForbidden, "hmz web answers only on the loopback; use 127.0.0.1 or localhost")
	case strings.HasPrefix(r.URL.Path, "/api/"):
		err = s.serveAPI(w, r)
	case r.URL.Path == "/" && r.URL.Query().Has("key"):
		err = s.admit(w, r)
	default:
		err = serveStatic(w, r)
	}
	if err != nil {
		writeError(w, err)
	}
}

func loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (s *Server) isKey(text string) bool {
	return subtle.ConstantTimeCompare([]byte(text), []byte(s.key)) == 1
}

// cookie returns the cookie's name. It includes the port, since clients share cookies between the ports of one host.
func (s *Server) cookie() string { return "hmz-" + s.port }

// admit signs a client in. A script gets a cookie. A browser would send a cookie to
// every port of 127.0.0.1, so it gets the page, which keeps the key for this port alone.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) error {
	if !s.isKey(r.URL.Query().Get("key")) {
		return fail(http.StatusForbidden, "that is not this server's key; %s", signIn)
	}
	if r.Header.Get("Sec-Fetch-Dest") != "" { // only browsers send it
		return serveStatic(w, r)
	}
	http.SetCookie(w, &http.Cookie{Name: s.cookie(), Value: s.key, Path: "/api/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
	http.Redirect(w, r, "/", http.StatusSeeOther)
	return nil
}

func (s *Server) signedIn(r *http.Request) bool {
	if cookie, err := r.Cookie(s.cookie()); err == nil && s.isKey(cookie.Value) {
		return true
	}
	if r.Header.Get("Accept") == "text/event-stream" && s.isKey(r.URL.Query().Get("key")) { // an EventSource can set no header
		return true
	}
	for protocol := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") { // the only header that a page can give a WebSocket
		if key, isKey := strings.CutPrefix(strings.TrimSpace(protocol), "key."); isKey && isUpgrade(r) {
			return s.isKey(key)
		}
	}
	return s.isKey(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

func isUpgrade(r *http.Request) bool { return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") }

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) error {
	if !s.signedIn(r) {
		return fail(http.StatusUnauthorized, "this browser is not signed in; %s", signIn)
	}
	// A page on another port of the loopback counts as the same site.
	site, writes := r.Header.Get("Sec-Fetch-Site"), r.Method != http.MethodGet && r.Method != http.MethodHead
	needsOrigin := writes || isUpgrade(r) // any site may read from a WebSocket that it has opened
	if site != "" && site != "same-origin" && site != "none" || needsOrigin && r.Header.Get("Origin") != "http://"+r.Host {
		return fail(http.StatusForbidden, "only hmz's own pages may ask this; a POST or a WebSocket needs the header Origin: http://%s", r.Host)
	}
	if _, pattern := s.api.Handler(r); pattern == "" || path.Clean(r.URL.Path) != r.URL.Path {
		return fail(http.StatusNotFound, "there is no route %.10s %.100s; see docs/reference/web-api.md", r.Method, r.URL.Path)
	}
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case !writes:
	case kind != "application/json":
		return fail(http.StatusUnsupportedMediaType, "send the body as Content-Type: application/json")
	case r.ContentLength < 0 || r.ContentLength == 0 && r.Header.Get("Content-Length") == "":
		return fail(http.StatusLengthRequired, "send the body with a Content-Length")
	case r.ContentLength > bodyLimit:
		return fail(http.StatusRequestEntityTooLarge, "the body is over 1 MiB; put a long text in a file, and name that")
	}
	s.api.ServeHTTP(w, r)
	return nil
}
