package account

import (
	"cmp"
	"slices"

	"hmz.local/core/internal/agent/gateway"
)

// A Rewrite gathers what the relays of one session replace in the CLI's files of settings.
type Rewrite struct {
	written   writtenKeys
	tokens    map[string]string // by key
	addresses map[string]string // by the server's own
}

// Rewrite returns what is replaced in the CLI's files before any relay is open.
func (l Launch) Rewrite() Rewrite {
	return Rewrite{written: l.written, tokens: map[string]string{}, addresses: map[string]string{}}
}

// Lend adds the relay's written keys to its server, and returns the token of the first, or "".
func (w *Rewrite) Lend(r Relay, server *gateway.Upstream) (first string) {
	for _, key := range r.written {
		w.tokens[key] = cmp.Or(w.tokens[key], gateway.NewToken())
		server.Swaps = append(server.Swaps, gateway.Swap{Token: w.tokens[key], Key: key})
		first = cmp.Or(first, w.tokens[key])
	}
	return first
}

// Lead has the files name the gateway's address in the place of the relay's server.
func (w *Rewrite) Lead(r Relay, address string) {
	w.addresses[r.URL] = address
}

// Conceal returns a text with a token for each key that is lent, and without the secrets that are left out.
func (w *Rewrite) Conceal(text string) string { return conceal(text, w.written.withheld, w.tokens) }

func conceal(text string, withheld []writtenKey, tokens map[string]string) string {
	var secrets []spelling
	for _, key := range withheld {
		secrets = append(secrets, key.spelling)
	}
	for key := range tokens {
		secrets = append(secrets, spelling{value: key})
	}
	slices.SortStableFunc(secrets, func(a, b spelling) int { return len(b.value) - len(a.value) })
	for _, s := range secrets {
		text = s.replace(text, cmp.Or(tokens[s.value], leftOut))
	}
	return text
}

// Files returns the text to show in the place of each file that has a secret which is lent or left out.
func (w *Rewrite) Files() map[string]string {
	files := map[string]string{}
	for _, file := range w.written.files {
		text := w.Conceal(file.Text)
		if text == file.Text || !file.canBeReplaced() || file.SignIn && w.written.handed[file.Path] {
			continue
		}
		for server, address := range w.addresses {
			text = wholeAddress(server).ReplaceAllString(text, address+"${1}")
		}
		files[file.Path] = text
	}
	return files
}
