package account

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/sdk/plugin"
)

// writtenKeys are the keys in a CLI's own files of settings, which lie in the fence of its agent.
type writtenKeys struct {
	keys  []writtenKey
	texts map[string]string // of the files that have any
}

// findWrittenKeys reads the CLI's settings. It finds nothing for a CLI whose tools have a fence of their own, which lacks those files.
func (l Launch) findWrittenKeys(listing adapter.Listing, workdir string) (w writtenKeys) {
	if listing.Manifest.ToolFence != nil {
		return w
	}
	places := listing.Places()
	if l.Home != "" {
		places = places.In(l.Home)
	}
	w.texts = map[string]string{}
	for file, content := range places.OwnSettings(workdir) {
		if found := findWritten(file, content); len(found) > 0 && w.texts[file] == "" {
			w.keys = append(w.keys, found...)
			w.texts[file] = string(content)
		}
	}
	return w
}

func (w writtenKeys) places() (places []plugin.WrittenKey) {
	for _, key := range w.keys {
		places = append(places, key.WrittenKey)
	}
	return places
}

// routedBy returns the keys of a route that can leave their files. One cannot if the CLI also needs it in a
// place that no route has, or if the file spells it or its server in a way that a replacement would miss.
func (w writtenKeys) routedBy(route plugin.Route, all []plugin.Route) (keys []string) {
	isIn := func(r plugin.Route, key writtenKey) bool {
		return slices.ContainsFunc(r.Written, func(at plugin.WrittenKey) bool { return at.File == key.File && slices.Equal(at.Setting, key.Setting) })
	}
	canLeave := func(key writtenKey) bool {
		text := w.texts[key.File]
		return strings.Contains(text, key.value) && slices.ContainsFunc(all, func(r plugin.Route) bool {
			return isIn(r, key) && Relay{Route: r}.Host() != "" && (!r.InFile || wholeAddress(r.URL).MatchString(text))
		})
	}
	for _, key := range w.keys {
		stays := func(other writtenKey) bool { return other.value == key.value && !canLeave(other) }
		if isIn(route, key) && !slices.ContainsFunc(w.keys, stays) {
			keys = append(keys, key.value)
		}
	}
	return keys
}

// wholeAddress matches an address that is no start of a longer one, and captures what follows it.
func wholeAddress(address string) *regexp.Regexp {
	return regexp.MustCompile(regexp.QuoteMeta(address) + `(["'\s,}]|$)`)
}

// noteWritten masks every written key, and tells the user of those that no relay keeps.
func (l *Launch) noteWritten(listing adapter.Listing) {
	left := map[string][]string{}
	for _, key := range l.written.keys {
		l.Secrets = append(slices.Clip(l.Secrets), key.value)
		if !slices.ContainsFunc(l.Relays, func(r Relay) bool { return slices.Contains(r.written, key.value) }) {
			left[key.File] = append(left[key.File], strings.Join(key.Setting, "."))
		}
	}
	if l.direct {
		return
	}
	for _, file := range slices.Sorted(maps.Keys(left)) {
		l.Notes = append(slices.Clip(l.Notes), fmt.Sprintf("%s's agent can read the key in %s (%s), which hmz's gateway cannot keep here; "+
			"move a model's key to an account, with `hmz account add %[1]s@NAME`", listing.Name, file, strings.Join(left[file], ", ")))
	}
}

// A Rewrite gathers what the relays of one session replace in the CLI's files of settings. Its zero value is ready.
type Rewrite struct {
	tokens    map[string]string // by key
	addresses map[string]string // by the server's own
}

// Lend adds the relay's written keys to its server, and returns the token of the first, or "".
func (w *Rewrite) Lend(r Relay, server *gateway.Upstream) (first string) {
	if w.tokens == nil {
		w.tokens = map[string]string{}
	}
	for _, key := range r.written {
		w.tokens[key] = cmp.Or(w.tokens[key], gateway.NewToken())
		server.Swaps = append(server.Swaps, gateway.Swap{Token: w.tokens[key], Key: key})
		first = cmp.Or(first, w.tokens[key])
	}
	return first
}

// Lead has the files name the gateway's address in the place of the relay's server.
func (w *Rewrite) Lead(r Relay, address string) {
	if w.addresses == nil {
		w.addresses = map[string]string{}
	}
	w.addresses[r.URL] = address
}

// Files returns the text to show in the place of each of the launch's files that had a key which is now lent.
func (w *Rewrite) Files(l Launch) map[string]string {
	files := map[string]string{}
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for file, original := range l.written.texts {
		text := original
		for _, key := range slices.SortedFunc(maps.Keys(w.tokens), longestFirst) {
			text = strings.ReplaceAll(text, key, w.tokens[key])
		}
		if text == original {
			continue
		}
		for server, address := range w.addresses {
			text = wholeAddress(server).ReplaceAllString(text, address+"${1}")
		}
		files[file] = text
	}
	return files
}
