// Package strip takes the credentials out of the files in which tools keep their settings.
package strip

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"hmz.local/core/internal/config/secret"
)

// Credentials returns a file of settings without its credentials, and ok is false if it cannot be read as one.
// A credential that only refers to a variable stays, if isSet says that the tool will have that variable.
func Credentials(path string, content []byte, isSet func(variable string) bool) (stripped []byte, ok bool) {
	if bytes.IndexByte(content, 0) >= 0 { // binary or UTF-16 text cannot be checked
		return nil, false
	}
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(content, "\ufeff \t\r\n"), []byte("<")):
		return stripXML(content)
	case filepath.Ext(path) == ".json":
		return stripJSON(content)
	default:
		return []byte(stripLines(string(content), isSet)), true
	}
}

// IsClean reports whether lines of settings, or comments, hold no credential.
func IsClean(text string) bool { return stripLines(text, func(string) bool { return false }) == text }

// IsCredential reports whether a setting holds one. Its key may be in any style, such as
// npmAuthToken, signing.password or //host/:_authToken.
func IsCredential(key, value string) bool {
	key = strings.Trim(key, `"': `)
	value = strings.Trim(value, `"', `)
	if isBundlersHost(key) {
		return value != ""
	}
	var name strings.Builder
	var before rune
	for _, r := range key[strings.LastIndexAny(key, ":/")+1:] {
		if unicode.IsUpper(r) && unicode.IsLower(before) {
			name.WriteByte('_')
		}
		name.WriteRune(r)
		before = r
	}
	return secret.Suspect(name.String(), value)
}

// isBundlersHost reports whether key is like BUNDLE_GEMS__EXAMPLE__COM, under which Bundler keeps its
// credential for that host.
func isBundlersHost(key string) bool {
	group, _, isNested := strings.Cut(key, "__")
	return isNested && strings.HasPrefix(key, "BUNDLE_") && !slices.Contains([]string{"BUNDLE_BUILD", "BUNDLE_MIRROR", "BUNDLE_LOCAL", "BUNDLE_GEM"}, group)
}

var (
	reference  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{(?:env\.)?(\w+)\??\}|\$([A-Z_][A-Z0-9_]*)`) })
	inlinePair = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(,\s*)?("[^"]*"|[\w.-]+)\s*(?:=|: )\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,{}\[]+)(\s*,)?`)
	})
	condaToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^/\s]+)/t/[\w-]{8,}`) })
)

// stripLines strips INI, TOML, YAML, properties and scripts. It treats comments like settings, since
// people leave old tokens in them.
func stripLines(text string, isSet func(string) bool) string {
	var kept strings.Builder
	lines := slices.Collect(strings.Lines(text))
	for len(lines) > 0 {
		line := lines[0]
		if !refersToWhatIsSet(line, isSet) {
			line = withoutInlineCredentials(line)
			if holdsCredential(line, lines) {
				lines = lines[1+continuations(lines):]
				continue
			}
		}
		kept.WriteString(line)
		lines = lines[1:]
	}
	return kept.String()
}

// holdsCredential reports whether line holds one. line is lines[0] without its inline credentials, and
// the other lines may continue its value.
func holdsCredential(line string, lines []string) bool {
	key, value := cutSetting(line)
	switch {
	case secret.Suspect("", line):
		return true
	case strings.HasPrefix(value, "{"): // a table, whose settings are judged one by one
		return false
	case IsCredential(key, value):
		return true
	default:
		return IsCredential(key, "more") && continuations(lines) > 0
	}
}

// refersToWhatIsSet reports whether a line refers to variables instead of holding credentials, and all
// those variables are set.
func refersToWhatIsSet(line string, isSet func(string) bool) bool {
	if !strings.Contains(line, "$") {
		return false
	}
	found := reference().FindAllStringSubmatch(line, -1)
	if len(found) == 0 || slices.ContainsFunc(found, func(match []string) bool { return !isSet(match[1] + match[2]) }) {
		return false
	}
	rest := reference().ReplaceAllString(line, "")
	if strings.Contains(rest, ":@") && strings.Count(rest, "@") == 1 { // the password of a URL
		rest = secret.WithoutPasswords(rest)
	}
	return withoutInlineCredentials(rest) == rest && !IsCredential(cutSetting(rest)) && !secret.Suspect("", rest)
}

// withoutInlineCredentials drops the credentials in a URL, and those in a table that is written on one line.
func withoutInlineCredentials(line string) string {
	line = secret.WithoutPasswords(line)
	if strings.Contains(line, "/t/") {
		line = condaToken().ReplaceAllString(line, "$1")
	}
	before, table, found := strings.Cut(line, "{")
	if !found || strings.HasSuffix(before, "$") {
		return line
	}
	for {
		pairs := inlinePair().FindAllStringSubmatchIndex(table, -1)
		at := slices.IndexFunc(pairs, func(p []int) bool { return IsCredential(table[p[4]:p[5]], table[p[6]:p[7]]) })
		if at < 0 {
			return before + "{" + table
		}
		head, tail := table[:pairs[at][4]], table[pairs[at][1]:]
		if pairs[at][8] < 0 { // the pair is the table's last, so drop the comma before it
			head = strings.TrimRight(head, ", ")
		}
		table = head + tail
	}
}

// cutSetting splits a line at its "=" or ": ", or else, unless it is a comment, at its first space.
func cutSetting(line string) (key, value string) {
	line = strings.TrimSpace(line)
	setting := strings.TrimLeft(line, "#;- \t\ufeff")
	at := strings.IndexByte(setting, '=')
	colon := strings.Index(setting+" ", ": ")
	if colon >= 0 && (at < 0 || colon < at) {
		at = colon
	}
	if at < 0 && setting == line {
		at = strings.IndexAny(setting, " \t")
	}
	if at < 0 && !strings.Contains(setting, "://") {
		at = strings.IndexByte(setting, ':')
	}
	if at < 0 || strings.HasPrefix(setting, "[") {
		return "", setting
	}
	value, _, _ = strings.Cut(setting[at+1:], " #")
	return strings.TrimSpace(setting[:at]), strings.TrimSpace(value)
}

// continuations counts the lines after the first that belong to its value.
func continuations(lines []string) int {
	first := strings.TrimSpace(lines[0])
	until := func(isLast func(line string) bool) int {
		if at := slices.IndexFunc(lines[1:], isLast); at >= 0 {
			return at + 1
		}
		return len(lines) - 1
	}
	for _, quotes := range []string{`"""`, `'''`} {
		if strings.Count(first, quotes) == 1 {
			return until(func(line string) bool { return strings.Contains(line, quotes) })
		}
	}
	switch {
	case strings.Contains(first, "-----BEGIN") && !strings.Contains(first, "-----END"):
		return until(func(line string) bool { return strings.Contains(line, "-----END") })
	case strings.HasSuffix(first, `\`):
		return until(func(line string) bool { return !strings.HasSuffix(strings.TrimSpace(line), `\`) })
	case strings.HasSuffix(first, "["):
		return until(func(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), "]") })
	case first == "", !strings.ContainsAny(first[len(first)-1:], ":=|>-"):
		return 0
	}
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	count := 0
	for count+1 < len(lines) && indent(lines[count+1]) > indent(lines[0]) {
		count++
	}
	return count
}

// credentialGroups are the elements of Maven and NuGet, and the keys of Composer, that hold only credentials.
var credentialGroups = strings.Fields(`httpHeaders packageSourceCredentials apikeys clientCertificates
	http-basic bearer github-oauth gitlab-oauth gitlab-token bitbucket-oauth headers`)

func stripXML(content []byte) (stripped []byte, ok bool) {
	type element struct {
		name  string
		start int // its offset in stripped
		drop  bool
	}
	var open []element
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		from := decoder.InputOffset()
		token, err := decoder.RawToken()
		if err != nil {
			return stripped, errors.Is(err, io.EOF) && len(open) == 0
		}
		raw := secret.WithoutPasswords(string(content[from:decoder.InputOffset()]))
		switch token := token.(type) {
		case xml.StartElement:
			name := token.Name.Local
			open = append(open, element{name, len(stripped), slices.Contains(credentialGroups, name) || hasCredential(token.Attr)})
		case xml.CharData:
			// Keep a reference such as ${env.TOKEN}. Maven fills it in, and does not mind if the variable is not set.
			text := secret.WithoutPasswords(strings.TrimSpace(string(token)))
			isReference := strings.HasPrefix(text, "${") && strings.Index(text, "}") == len(text)-1
			if len(open) > 0 && !isReference && IsCredential(open[len(open)-1].name, text) {
				open[len(open)-1].drop = true
			}
		case xml.Comment:
			lower := strings.ToLower(raw)
			if strings.Contains(lower, "<") && strings.Contains(lower, "pass") || strings.Contains(lower, "token") || secret.Suspect("", raw) {
				raw = ""
			}
		case xml.EndElement:
			if len(open) == 0 {
				return nil, false
			}
			last := open[len(open)-1]
			open = open[:len(open)-1]
			if last.drop {
				stripped = stripped[:last.start]
				raw = ""
			}
		}
		stripped = append(stripped, raw...)
	}
}

// hasCredential reads <add key="NAME" value="..."/>, and any attribute that is named like a secret.
func hasCredential(attributes []xml.Attr) bool {
	var key string
	for _, a := range attributes {
		if a.Name.Local == "key" {
			key = a.Value
		}
	}
	return slices.ContainsFunc(attributes, func(a xml.Attr) bool {
		name, value := a.Name.Local, secret.WithoutPasswords(a.Value)
		if name == "value" && !strings.Contains(value, "://") {
			name = key
		}
		return a.Name.Local != "key" && IsCredential(name, value)
	})
}

func stripJSON(content []byte) (stripped []byte, ok bool) {
	var value any
	if json.Unmarshal(content, &value) != nil {
		return nil, false
	}
	before, _ := json.Marshal(value) // it was just decoded
	after, _ := json.Marshal(stripValue(value))
	if bytes.Equal(before, after) {
		return content, true
	}
	return after, true
}

func stripValue(value any) any {
	switch value := value.(type) {
	case string:
		return secret.WithoutPasswords(value)
	case []any:
		for i := range value {
			value[i] = stripValue(value[i])
		}
		return slices.DeleteFunc(value, func(item any) bool {
			text, _ := item.(string)
			return secret.Suspect("", text)
		})
	case map[string]any:
		for key := range value {
			value[key] = stripValue(value[key])
			text, _ := value[key].(string)
			if slices.Contains(credentialGroups, key) || IsCredential(key, text) {
				delete(value, key)
			}
		}
	}
	return value
}
