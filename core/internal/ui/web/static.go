package web

import (
	"cmp"
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

func serveStatic(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	text, err := static.ReadFile("static/" + name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return fail(http.StatusNotFound, "there is no page %.100s", r.URL.Path)
	}
	// Not package mime, whose answers vary with the system's own tables.
	kind := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(name)]
	w.Header().Set("Content-Type", cmp.Or(kind, "text/plain")+"; charset=utf-8")
	_, _ = w.Write(text) // this fails only if the client has gone
	return nil
}
