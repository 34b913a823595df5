package export

import (
	"bytes"
	"regexp"
	"slices"
)

// A shape is a pattern for a secret. Regular expressions are slow, so it is tried only where one of its clues stands.
// It must not match the quotes or escapes of a JSON string, or the JSON would break.
type shape struct {
	clues []string // every match begins with one of them, in either case
	// The pattern's two groups are kept, and the rest of a match is redacted. A match without the first group is no secret.
	// It skips a run of text in which every later clue would fail too, and would read the whole run again to do so.
	pattern *regexp.Regexp
	// startsWord says that the clue must not be the end of a longer word.
	startsWord bool
}

// newShapes returns the shapes of secrets, in the order in which they apply.
func newShapes() []shape {
	const (
		pemHeader = `(?:Proc-Type|DEK-Info): [\w,-]+`
		quote     = `\\(?:\\\\)*"` // inside a JSON string, at any depth
	)
	vendors := []string{"sk-", "pk-", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xai-", "xox", "hf_", "gsk_", "aiza"}
	var parameters []string
	for _, before := range []string{"?", "&", `\u0026`} {
		parameters = append(parameters, before+"key=", before+"sig", before+"x-amz-signature=", before+"auth=")
	}
	return []shape{
		{clues: vendors, startsWord: true, pattern: anchored(`()(?:[sp]k-|gh[pousr]_|github_pat_|glpat-|xai-|xox[bp]-|hf_|gsk_|AIza)[\w-]{12,}`)},
		{clues: []string{"eyj"}, pattern: anchored(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|eyJ[\w-]*`)},
		{clues: []string{"bearer "}, pattern: anchored(`((?i:bearer) +)[\w.~+/=-]{8,}`)},
		{clues: []string{"begin "}, pattern: anchored(`(BEGIN [A-Z ]*PRIVATE KEY-----)(?:` + pemHeader + `|\\+[nr]|[\w+/=\t →])+|BEGIN [A-Z ]*`)},
		{clues: []string{"://"}, pattern: anchored(`(://)[^/\s@"\\]+(@)`)},
		{clues: []string{"://"}, pattern: anchored(`(://)[^/\s@"\\:]*:[^/\s@"\\]+(…)`)}, // cut before its @
		{clues: append(namesBefore(`"`), `"ticket"`, `"sealed"`), pattern: anchored(`((?:` + secretName + `|"ticket|"sealed)" *: *")(?:[^"\\]|\\.)+`)},
		{clues: slices.Concat(namesBefore(`\`), namesBefore("=")), pattern: anchored(`(` + secretName + `(?:` + quote + ` *: *` + quote + `|=(?:` + quote + `|')?))[^\s"'\\&]+`)},
		{clues: parameters, pattern: anchored(`((?:[?&]|\\u0026)(?i:key|sig|signature|x-amz-signature|auth)=)[^\s"'\\&]+`)},
	}
}

// newQuotedShape returns the shape of NAME="value", which is only for text outside JSON.
func newQuotedShape() shape {
	return shape{clues: namesBefore(`="`), pattern: anchored(`(` + secretName + `=")[^"\n]+`)}
}

const secretName = `(?i:token|secret|api[_-]?key|access_key|secret_key|password|credential)`

// namesBefore returns all that secretName matches, each with next after it.
func namesBefore(next string) []string {
	names := []string{"token", "secret", "apikey", "api_key", "api-key", "access_key", "secret_key", "password", "credential"}
	for i := range names {
		names[i] += next
	}
	return names
}

func anchored(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

// A shapeSet applies several shapes, and looks for all their clues in one pass.
type shapeSet struct {
	shapes []shape
	finder clueFinder
}

func newShapeSet(shapes ...shape) *shapeSet {
	set := &shapeSet{shapes: shapes}
	for i, s := range shapes {
		for _, text := range s.clues {
			set.finder.add(clue{[]byte(text), i})
		}
	}
	return set
}

// redact applies each shape to what the one before has left. It does not change line.
func (set *shapeSet) redact(line []byte) []byte {
	hits := set.finder.find(line)
	for i := 0; i < len(set.shapes) && len(hits) > 0; i++ {
		if changed := set.shapes[i].redact(line, hits, i); changed != nil {
			line = changed
			hits = set.finder.find(line)
		}
	}
	return line
}

// redact tries the shape at the hits that have its number. It returns nil if it finds no secret.
func (s shape) redact(line []byte, hits []hit, number int) (changed []byte) {
	copied, tried := 0, 0
	for _, h := range hits {
		if h.shape != number || h.at < tried || s.startsWord && endsInWord(line[:h.at]) {
			continue
		}
		match := s.pattern.FindSubmatchIndex(line[h.at:])
		if match == nil {
			continue
		}
		tried = h.at + match[1]
		if match[2] < 0 {
			continue
		}
		changed = append(changed, line[copied:h.at+match[3]]...)
		changed = append(changed, redacted...)
		copied = tried
		if len(match) > 4 {
			copied = h.at + match[4]
		}
	}
	if changed == nil {
		return nil
	}
	return append(changed, line[copied:]...)
}

// endsInWord reports whether the last character is a word's, and not the letter of an escaped line end or tab.
func endsInWord(text []byte) bool {
	if len(text) == 0 || bytes.HasSuffix(text, []byte(`\n`)) || bytes.HasSuffix(text, []byte(`\r`)) || bytes.HasSuffix(text, []byte(`\t`)) {
		return false
	}
	last := text[len(text)-1]
	return last == '_' || '0' <= last && last <= '9' || 'a' <= last && last <= 'z' || 'A' <= last && last <= 'Z'
}
