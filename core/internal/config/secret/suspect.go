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

// The words of a name, in upper case, that say what its value is.
var (
	secretWords = strings.Fields(`KEY KEYS TOKENS SECRETS PASS PW PWD PASSCODE PAT JWT AUTH AUTHORIZATION BEARER
		CREDENTIAL CREDENTIALS CREDS COOKIE COOKIES DSN WEBHOOK MNEMONIC`)
	// secretEndings also end a longer word, as in PGPASSWORD and _authToken.
	secretEndings = strings.Fields("TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY ACCESSKEY SECRETKEY PRIVATEKEY AUTHKEY SSHPASS STOREPASS KEYPASS")
	// aboutWords end the name of a fact about a secret, as in TOKEN_FILE and AUTH_METHOD.
	aboutWords = strings.Fields(`FILE PATH DIR SOCK URL URI HOST DOMAIN ENDPOINT NAME USER USERNAME TYPE MODE METHOD PROVIDER PROVIDERS STORE BACKEND
		HELPER COMMAND CMD FORMAT PREFIX REGION SCOPE SCOPES TTL TIMEOUT ENABLED DISABLED BINDINGS`)
	// labelWords name a hash or an identifier, which looks as random as a key.
	labelWords = strings.Fields(`COMMIT SHA SHA1 SHA256 SHA512 MD5 REV REVISION HASH DIGEST CHECKSUM SUM FINGERPRINT SIGNATURE REF HEAD BASE
		BEFORE AFTER VERSION TAG BRANCH GIT BUILD IMAGE ID UUID GUID HOSTNAME`)
	switches = strings.Fields("0 1 true false yes no on off none")
)

// Suspect reports whether a variable or a setting looks like a secret, by its name or by its
// value. It errs towards yes; [Holds] is the stricter test, for what is surely a secret.
func Suspect(name, value string) bool {
	value = strings.TrimSpace(value)
	if value == "" {
		return false
	}
	words := wordsOf(name)
	isLabel := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(labelWords, word) })
	return suspectName(name, value) || hasKnownShape(value) || isRandom(value, isLabel)
}

// suspectName judges by the name. A path, a switch or a count is no secret under any name.
func suspectName(name, value string) bool {
	words := wordsOf(name)
	at := slices.IndexFunc(words, isSecretWord)
	if at < 0 || value == "" || isPath(value) || slices.Contains(switches, strings.ToLower(value)) {
		return false
	}
	last := words[len(words)-1]
	isNumber := strings.Trim(value, "0123456789.") == ""
	if isSecretWord(last) {
		return !isNumber || last != "TOKENS" && last != "KEYS"
	}
	return !isNumber && !slices.Contains(aboutWords, last)
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(name), isSeparator)
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func isSecretWord(word string) bool {
	return slices.Contains(secretWords, word) || slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
}

// isPath reports whether a value looks like a path, and not like base64 that begins with a slash.
func isPath(value string) bool {
	if strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") {
		return true
	}
	rest, isAbsolute := strings.CutPrefix(value, "/")
	first, _, _ := strings.Cut(rest, "/")
	return isAbsolute && (len(value) < leastRandom || first != "" && strings.ToLower(first[1:]) == first[1:])
}

// prefixes are how vendors' keys begin. The list is longer than the one that [LooksLikeKey] uses.
var prefixes = strings.Fields(`sk- xai- gsk_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- hf_ AIza AKIA ASIA xoxb- xoxp- xoxa- xapp- npm_ pypi-
	sk_live_ sk_test_ rk_live_ whsec_ SG. dop_v1_ dckr_pat_ shpat_ hvs. ya29. AGE-SECRET-KEY- eyJ`)

var assignedSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(password|passwd|token|secret|api[_-]?key|accountkey|;pwd|[?&]sig)"?( ?= ?|": ?)["']?[^\s$"'&;{]|(bearer|authorization: *\w+) +[\w.~+/-]{8}`)
})

// hasKnownShape finds a private key, a vendor's key, a JWT, a URL with a password, or a password in a
// list of options. Most values are settled without a regular expression, which would slow each start.
func hasKnownShape(value string) bool {
	if strings.Contains(value, "PRIVATE KEY") || HasPassword(value) {
		return true
	}
	isBreak := func(r rune) bool { return isSeparator(r) && !strings.ContainsRune("_-.", r) }
	for word := range strings.FieldsFuncSeq(value, isBreak) {
		begins := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
		if len(word) >= leastRandom && slices.ContainsFunc(prefixes, begins) && strings.ContainsAny(word, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") {
			return true
		}
	}
	lower := strings.ToLower(value)
	mentions := func(word string) bool { return strings.Contains(lower, word) }
	return slices.ContainsFunc([]string{"passw", "token", "secret", "key", "pwd", "sig=", "bearer", "authorization"}, mentions) && assignedSecret().MatchString(lower)
}

// leastRandom is the length from which a string with no other sign is taken for a key.
const leastRandom = 20

// isRandom reports whether a value is a long random string, or a web address with one in it.
// isLabel says that its name suggests a hash or an id, in which case hexadecimal does not count.
func isRandom(value string, isLabel bool) bool {
	isAddress := strings.HasPrefix(value, "https://") || strings.HasPrefix(value, "http://")
	if len(value) < leastRandom || isPath(value) || strings.ContainsAny(value, " \t\n") || strings.Contains(value, "sha256:") ||
		!isAddress && strings.Contains(value, ":/") {
		return false
	}
	if !isAddress && !isLabel && isHex(strings.ReplaceAll(value, "-", "")) {
		return true
	}
	random, longest := 0, 0
	for part := range strings.FieldsFuncSeq(value, isSeparator) {
		if isJumbled(part) && (!isHex(part) || !isLabel && len(part) >= leastRandom) {
			random += len(part)
			longest = max(longest, len(part))
		}
	}
	return longest >= 16 || random >= leastRandom
}

func isHex(text string) bool {
	return strings.Trim(text, "0123456789abcdefABCDEF") == "" && strings.ContainsAny(text, "abcdefABCDEF")
}

// isJumbled reports whether letters and digits look random, and not like words such as MyLongName2024.
func isJumbled(part string) bool {
	var changes, humps, vowels, letters int
	var before rune
	for i, r := range part {
		if i > 0 && unicode.IsDigit(r) != unicode.IsDigit(before) {
			changes++
		}
		if unicode.IsUpper(r) && unicode.IsLower(before) {
			humps++
		}
		if unicode.IsLetter(r) {
			letters++
		}
		if strings.ContainsRune("aeiouAEIOU", r) {
			vowels++
		}
		before = r
	}
	fewVowels := 10*vowels < 3*letters
	switch {
	case len(part) < 6:
		return false
	case changes >= 3:
		return fewVowels || 6*(changes+humps) >= len(part)
	default:
		return fewVowels && (humps >= 2 || letters >= leastRandom)
	}
}

// HasPassword reports whether text holds a URL with a password, or with a token instead of a user name.
func HasPassword(text string) bool { return WithoutPasswords(text) != text }

// WithoutPasswords drops the user and the password of each such URL in text.
func WithoutPasswords(text string) string {
	var kept strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		if !found {
			return kept.String() + text
		}
		kept.WriteString(before + "://")
		text = after
		if end := strings.IndexAny(after, "/ \t\n\"'<>"); end >= 0 {
			after = after[:end]
		}
		at := strings.LastIndexByte(after, '@')
		if at >= 0 && (strings.Contains(after[:at], ":") || at >= 16) {
			text = text[at+1:]
		}
	}
}

// NamesProxy reports whether a variable leads programs to a proxy, as HTTPS_PROXY and npm_config_proxy do.
func NamesProxy(variable string) bool {
	upper := strings.ToUpper(variable)
	ends := func(ending string) bool { return strings.HasSuffix(upper, ending) }
	return slices.ContainsFunc([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NPM_CONFIG_PROXY", "PIP_PROXY"}, ends)
}

// MaxSize is the most bytes that a secret may have.
const MaxSize = 64 << 10

// Clean drops what a paste or an editor leaves around a key: spaces, line ends,
// a byte order mark and other invisible characters.
func Clean(pasted string) string {
	return strings.TrimFunc(pasted, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Fingerprint returns a short digest: enough to see that a value has changed, and too little to guess it by.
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
