package account

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/machine/fence/strip"
)

const (
	// leastWritten is the length of the shortest key. A shorter one is a placeholder for a local server, such as "lm-studio".
	leastWritten = 16
	// leastPassword is the length of the shortest password, or token of a tool.
	leastPassword = 4
	// leastVague is the length of the shortest secret of a tool whose name may mean something else, as in JIRA_PROJECT_KEY.
	leastVague = 8
	// leftOut stands in the place of a secret that the CLI does not get.
	leftOut = "left-out-by-hmz"
)

// A spelling is a secret as a text has it.
type spelling struct {
	value string
	// lead is the name or the user before it. A short secret may be an ordinary word elsewhere, so it is replaced only there.
	lead string
}

// replace puts another text in the secret's place.
func (s spelling) replace(text, with string) string {
	if len(s.value) >= leastWritten {
		return strings.ReplaceAll(text, s.value, with)
	}
	pattern := `(` + regexp.QuoteMeta(strings.ToValidUTF8(s.lead, "")) + `["'\s:=,\\-]+(?:(?i:bearer|basic|token) +)?)` + regexp.QuoteMeta(strings.ToValidUTF8(s.value, "")) + `(\W|$)`
	return regexp.MustCompile(pattern).ReplaceAllString(text, "${1}"+with+"${2}")
}

type secretPatterns struct{ scheme, indirect, pair, option, password, word, revision, privateKey *regexp.Regexp }

var patterns = sync.OnceValue(func() secretPatterns {
	return secretPatterns{
		scheme: regexp.MustCompile(`^(?i:bearer|basic|token) +`),
		// These name a variable, a file, a command, or an entry of a store such as "oauth/name".
		indirect:   regexp.MustCompile(`^\$\w*$|\$[{(]|\{(env|file):|^!|^[A-Z0-9]*_[A-Z0-9_]*$|^[a-z]+/[a-z][a-z0-9-]*$`),
		pair:       regexp.MustCompile(`([A-Za-z_][\w.-]*)\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:(?i:bearer|basic|token) +)?([^\s"'\\,;&?{}\[\]]+)`),
		option:     regexp.MustCompile(`--([\w-]+)["'\s,]+(?:- +["']?)?([^\s"',\]-][^\s"',\]]*)`),
		password:   regexp.MustCompile(`(://[^/\s:@"']*):([^/\s@"']+)@`),
		word:       regexp.MustCompile(`[\w-]{20,}`),
		revision:   regexp.MustCompile(`([@#]|/(archive|blob|commit|tree)/)[0-9a-f]{40}\b`),
		privateKey: regexp.MustCompile(`PRIVATE KEY-----([^-]{16,})-----END`),
	}
})

// isSecret reports whether a setting holds a secret itself, and does not only say where one is.
// ofTool says that it is for an MCP server or the like, whose secrets may be short.
func isSecret(name, value string, ofTool bool) bool {
	if len(value) < leastPassword || value == leftOut || strings.Contains(value, "://") || strings.HasPrefix(value, "//") {
		return false
	}
	upper := strings.ToUpper(name)
	isNamed := strip.IsCredential(name, "a-value") && strip.IsCredential(name, value) || name == "access" || name == "refresh"
	switch {
	case !isNamed, patterns().indirect.MatchString(value), strings.Contains(value, "\n"):
		return false
	case strings.Contains(upper, "PASSW") || strings.HasSuffix(upper, "SECRET"):
		return true
	case len(value) < leastVague && isVague(upper):
		return false
	case ofTool:
		return len(value) >= leastWritten || strings.ContainsAny(value, "0123456789") // a plain word names a way to sign in
	}
	return len(value) >= leastWritten && !strings.ContainsAny(value, " \t")
}

// isVague reports whether a name in upper case is as likely that of a label or a way to sign in as that of a secret.
func isVague(name string) bool {
	return name == "AUTH" || strings.HasSuffix(name, "KEY") && !strings.Contains(name, "API")
}

// secretsOf returns the secrets in one setting. isVariable says that its name is the user's own choice, and so may tell nothing.
func secretsOf(name, value string, ofTool, isVariable bool) []spelling {
	value = patterns().scheme.ReplaceAllString(strings.TrimSpace(value), "")
	isWord := len(value) >= leastWritten && !strings.ContainsAny(value, " \t\n${}") && !strings.Contains(value, "://")
	if isSecret(name, value, ofTool) || isVariable && isWord && !patterns().indirect.MatchString(value) && strip.IsCredential(name, value) {
		return []spelling{{value, name}}
	}
	found := secretsIn(value, ofTool)
	if ofTool && strings.Contains(value, "://") { // some servers have the token in their address
		unpinned := patterns().revision.ReplaceAllString(value, " ") // a commit looks as random as a token
		for _, word := range patterns().word.FindAllString(unpinned, -1) {
			if strip.IsCredential("", word) {
				found = append(found, spelling{word, name})
			}
		}
	}
	return found
}

// secretsIn returns the secrets in any text, such as a command, an address, a comment or a database.
func secretsIn(text string, ofTool bool) (found []spelling) {
	p := patterns()
	for _, match := range append(p.pair.FindAllStringSubmatch(text, -1), p.option.FindAllStringSubmatch(text, -1)...) {
		// Prose has "password: some", so a short value counts only in a tool's settings.
		if name, value := match[1], match[2]; isSecret(name, value, ofTool) && (ofTool || len(value) >= leastWritten) {
			found = append(found, spelling{value, name})
		}
	}
	for _, match := range p.password.FindAllStringSubmatch(text, -1) {
		if match[2] != leftOut && !p.indirect.MatchString(match[2]) {
			found = append(found, spelling{match[2], match[1]})
		}
	}
	for _, word := range p.word.FindAllString(text, -1) {
		if secret.LooksLikeKey(word) && !isModelName(word) {
			found = append(found, spelling{value: word})
		}
	}
	return found
}

// privateKeysIn returns the bodies of the private keys in a file's text.
func privateKeysIn(text string) (found []spelling) {
	for _, match := range patterns().privateKey.FindAllStringSubmatch(text, -1) {
		found = append(found, spelling{value: match[1]})
	}
	return found
}

// isModelName reports whether a word that starts as a key does, as some models' names do, is made of short plain words.
func isModelName(word string) bool {
	for part := range strings.SplitSeq(word, "-") {
		if len(part) > 12 || len(part) > 8 && strings.ContainsFunc(part, unicode.IsDigit) {
			return false
		}
	}
	return true
}
