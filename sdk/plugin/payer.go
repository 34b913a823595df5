package plugin

import (
	"path/filepath"
	"strings"
)

// A Payer is the sign-in or the key that a CLI would spend.
type Payer struct {
	// Words name it to the user, as in "the key in SOME_API_KEY". They hold no secret.
	Words string `json:"words,omitempty"`
	// SignedOut says that the CLI has none. It must be certain: a sign-in in a keychain cannot be seen.
	SignedOut bool `json:"signed_out,omitempty"`
}

// KeyIn names the key in a variable or a file.
func KeyIn(source string) Payer { return Payer{Words: "the key in " + source} }

// NoKey is the payer at a server that gets no credential.
var NoKey = Payer{Words: "no key"}

// At adds the server that gets p, unless that is the manifest's own or the address is no URL.
func (p Payer) At(m Manifest, address string) Payer {
	host := HostIn(address)
	if !p.SignedOut && host != "" && !m.AtVendor(Endpoint{Host: host}) {
		p.Words += " at " + host
	}
	return p
}

// Shown returns a file's path as the user would write it.
func (s Survey) Shown(file string) string {
	if rest, err := filepath.Rel(s.Env["HOME"], file); err == nil && filepath.IsLocal(rest) {
		return "~/" + rest
	}
	return file
}

// Surveys reports whether a variable is among Surveyed.
func (m Manifest) Surveys(variable string) bool {
	for _, name := range m.Surveyed {
		start, open := strings.CutSuffix(name, "*")
		if name == variable || open && strings.HasPrefix(variable, start) {
			return true
		}
	}
	return false
}
