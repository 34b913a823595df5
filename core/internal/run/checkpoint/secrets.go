package checkpoint

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/journal"
)

// A fingerprint finds one of the run's secrets in a file, and does not give it away. The
// secret may have no other source by the time of a diff, as with one that --var gave.
type fingerprint struct {
	Length int    `json:"length"`
	Clue   uint16 `json:"clue"` // a rolling hash, which rules out most places
	Salt   string `json:"salt"`
	Digest []byte `json:"digest"`
}

const clueBase = 257

func fingerprints(secrets []string) (prints []fingerprint) {
	for _, value := range secrets {
		p := fingerprint{Length: len(value), Salt: rand.Text()}
		for _, b := range []byte(value) {
			p.Clue = p.Clue*clueBase + uint16(b)
		}
		p.Digest = p.digest([]byte(value))
		prints = append(prints, p)
	}
	return prints
}

func (p fingerprint) digest(value []byte) []byte {
	sum := sha256.Sum256(append([]byte(p.Salt), value...))
	return sum[:]
}

// in returns the secret if text has it, and otherwise "".
func (p fingerprint) in(text []byte) string {
	var clue, oldest uint16 = 0, 1
	for i, b := range text {
		clue = clue*clueBase + uint16(b)
		if i < p.Length {
			oldest *= clueBase
		} else {
			clue -= oldest * uint16(text[i-p.Length])
		}
		if start := i + 1 - p.Length; start >= 0 && clue == p.Clue && bytes.Equal(p.digest(text[start:i+1]), p.Digest) {
			return string(text[start : i+1])
		}
	}
	return ""
}

// masker knows the secrets of the run, and those of the .env files on both sides of its changes.
func (h *history) masker(c *Changes) (secret.Masker, error) {
	masker := secret.Masker{}.With()
	for _, e := range h.epics {
		known, err := journal.MaskerOf(e)
		if err != nil {
			return masker, err
		}
		masker.LearnFrom(known)
	}
	for _, root := range []*node{c.before, c.after} {
		h.walk("", h.at(root, workName), func(name string, n *node) {
			if n.is(file) && secret.IsDotenv(name) {
				masker.LearnDotenv(h.smallText(n))
			}
		})
	}
	var prints []fingerprint
	for _, s := range h.spans {
		prints = append(prints, s.Secrets...)
	}
	for _, f := range c.Files {
		if f.Ignored || len(prints) == 0 {
			continue
		}
		for _, text := range [][]byte{h.read(f.before), h.read(f.after)} {
			for _, p := range prints {
				masker.Learn(p.in(text))
			}
		}
	}
	return masker, h.fault
}
