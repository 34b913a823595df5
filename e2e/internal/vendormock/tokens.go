package vendormock

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Mark is in every access token and refresh token that the mock gives out.
const Mark = "mocksecret"

// tokens are all that have been given out. A refresh token is good only once, as the vendors' are.
type tokens struct {
	mu        sync.Mutex
	access    map[string]bool // whether each is still good
	refresh   map[string]bool // likewise
	refreshes int
	plans     map[string]*Plan // by token, of either kind
	latest    []string         // the last pair
}

// issue returns a new pair. The access token starts with prefix.
func (t *tokens) issue(prefix string) (access, refresh string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.access == nil {
		t.access = map[string]bool{}
		t.refresh = map[string]bool{}
		t.plans = map[string]*Plan{}
	}
	access = prefix + Mark + rand.Text()[:22]
	refresh = "refresh-" + Mark + rand.Text()
	t.access[access] = true
	t.refresh[refresh] = true
	t.latest = []string{access, refresh}
	return access, refresh
}

// planOf returns the plan of a token's sign-in, or nil.
func (t *tokens) planOf(token string) *Plan {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.plans[token]
}

func (t *tokens) isStale(access string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	good, known := t.access[access]
	return known && !good
}

// redeem reports whether a refresh token was good, and uses it up.
func (t *tokens) redeem(refresh string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.refresh[refresh] {
		return false
	}
	t.refresh[refresh] = false
	t.refreshes++
	return true
}

// Expire has every access token so far refused, so that a CLI must refresh its sign-in.
func (v *Vendor) Expire() {
	v.tokens.mu.Lock()
	defer v.tokens.mu.Unlock()
	for token := range v.tokens.access {
		v.tokens.access[token] = false
	}
}

// Refreshes counts the times that a sign-in was refreshed.
func (v *Vendor) Refreshes() int {
	v.tokens.mu.Lock()
	defer v.tokens.mu.Unlock()
	return v.tokens.refreshes
}

// RefreshTokens returns those that are still good. A sign-in file that holds none of them is dead.
func (v *Vendor) RefreshTokens() []string {
	v.tokens.mu.Lock()
	defer v.tokens.mu.Unlock()
	all := slices.Sorted(maps.Keys(v.tokens.refresh))
	return slices.DeleteFunc(all, func(token string) bool { return !v.tokens.refresh[token] })
}

// refresher serves an OAuth token endpoint, which takes JSON or a form.
func (v *Vendor) refresher(grant func() object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // it is in memory
		var asked struct {
			Token string `json:"refresh_token"`
		}
		if json.Unmarshal(body, &asked) != nil {
			form, _ := url.ParseQuery(string(body)) // a bad one has no token
			asked.Token = form.Get("refresh_token")
		}
		if !v.tokens.redeem(asked.Token) {
			writeJSON(w, http.StatusBadRequest, object{"error": "invalid_grant"})
			return
		}
		v.refreshing.Lock()
		defer v.refreshing.Unlock()
		granted := grant()
		v.Subscribe(v.tokens.planOf(asked.Token))
		writeJSON(w, http.StatusOK, granted)
	}
}

// store writes a file of a sign-in.
func (v *Vendor) store(path string, document object) {
	v.t.Helper()
	content, _ := json.Marshal(document) // plain data
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		v.t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		v.t.Fatal(err)
	}
}
