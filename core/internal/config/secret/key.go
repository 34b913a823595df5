package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// MaxSize is the most bytes that a secret may have.
const MaxSize = 64 << 10

// Clean drops what a paste or an editor leaves around a key: spaces, line ends,
// a byte order mark and other invisible characters.
func Clean(pasted string) string {
	return strings.TrimFunc(pasted, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Fingerprint is enough to see that a value has changed, and too little to guess it by.
func Fingerprint(value string) string {
	digest := sha256.Sum256([]byte(value))
	return fmt.Sprintf("%x", digest[len(digest)-2:])
}

// NamesKey reports whether a variable's or a header's name says that its whole value is a key.
func NamesKey(variable string) bool {
	upper := strings.ToUpper(variable)
	last := upper[strings.LastIndexAny(upper, "_-")+1:]
	return slices.Contains([]string{"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD"}, last)
}

var keyPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(sk-|xai-|gsk_|gh[opsu]_|github_pat_|glpat-|hf_|AIza)[\w-]{20,}|(?i:\bbearer) +[\w.~+/-]{8,}|://[^/\s:@]*:[^/\s@]+@`)
})

// LooksLikeKey reports whether text holds a well-known vendor's key, a bearer
// token, or a URL with a password.
func LooksLikeKey(text string) bool { return keyPattern().MatchString(text) }

// HideKeys masks all that [LooksLikeKey] finds, for a message that may repeat a misplaced argument.
func HideKeys(text string) string { return keyPattern().ReplaceAllString(text, "****") }

// Holds reports whether a variable with this value is a secret.
func Holds(variable, value string) bool {
	return NamesKey(variable) && value != "" && !strings.HasPrefix(value, "/") || LooksLikeKey(value)
}
