package account

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func catalogOf(t *testing.T, a Account, afresh bool) (string, error) {
	t.Helper()
	c, err := a.Catalog(t.Context(), tool, launch(t, a.Name), afresh)
	var names []string
	for _, model := range c.Models {
		names = append(names, model.Name)
	}
	return strings.Join(names, " "), err
}

func TestACatalogIsCachedForAWeek(t *testing.T) {
	freshHome(t)
	var asked atomic.Int32
	var down atomic.Bool
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if down.Load() || r.URL.Path != "/v1/models" || r.Header.Get("X-Api-Key") != key {
			http.Error(w, key, http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, `{"data": [{"id": "m%d"}]}`, asked.Add(1))
	})
	a := work(t, Account{Env: map[string]string{"TOOL_KEY": key, "TOOL_URL": url}, AddedModels: []string{"more"}})
	path, err := catalogPath("tool", "work")
	must(t, err)
	want := func(when string, afresh bool, want string) {
		t.Helper()
		if got, err := catalogOf(t, a, afresh); got != want+" more" || (err != nil) != down.Load() {
			t.Errorf("%s: got %q, %v; want %q", when, got, err, want)
		}
	}
	aged := func(days int) {
		save(t, path, fmt.Sprintf(`{"asked": %q, "models": [{"name": "old"}]}`, time.Now().AddDate(0, 0, -days).Format(time.RFC3339)))
	}
	want("at first", false, "m1")
	want("again", false, "m1")
	want("on request", true, "m2")
	aged(6)
	want("after six days", false, "old")
	aged(8)
	want("after eight", false, "m3")
	save(t, path, "{")
	want("from a torn cache", false, "m4")
	save(t, ".hmz/settings.yaml", "accounts: {tool: {work: {env: {TOOL_URL: '"+url+"/v1'}}}}")
	want("pointed elsewhere", false, "m5")
	down.Store(true)
	want("with the server down", true, "m5")

	_, err = Remove("tool", "work")
	must(t, err)
	if _, err := os.Stat(path); err == nil {
		t.Error("the catalogue outlived its account")
	}
}

func TestWithNoServerTheCLIIsAskedAndAListOutranksIt(t *testing.T) {
	freshHome(t)
	for want, a := range map[string]Account{"own": {}, "a b": {Models: []string{"a", "b"}}} {
		if got, err := catalogOf(t, work(t, a), false); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAServerThatGivesNoList(t *testing.T) {
	freshHome(t)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the key followed a redirect") })
	for want, handler := range map[string]http.HandlerFunc{
		"refused the key (401)": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, key, http.StatusUnauthorized) },
		"answered 404":          http.NotFound,
		"no models":             func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>", key) },
		"another host":          http.RedirectHandler(elsewhere, http.StatusFound).ServeHTTP,
		"first 8 MiB": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(" ", catalogLimit), `{"data": [{"id": "late"}]}`)
		},
	} {
		_, err := catalogOf(t, work(t, Account{Env: map[string]string{"TOOL_KEY": key, "TOOL_URL": serve(t, handler)}}), true)
		wantError(t, err, want)
	}
}

func TestTheCLIsOwnCatalogIsNamedLikeNoAccount(t *testing.T) {
	freshHome(t)
	if path, err := catalogPath("tool", Local); !strings.HasSuffix(path, "/models/tool/_local.json") || CheckName("_local") == nil {
		t.Errorf("got %s, %v", path, err)
	}
}
