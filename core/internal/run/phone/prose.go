package phone

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/excerpt"
)

const (
	// These are in bytes. With maxListed, they keep a message below ntfy's 4,096.
	maxText  = 1000
	maxLabel = 60
	// maxRead is how much of a text is looked at.
	maxRead = 64 << 10

	gap = "[…]" // stands for what is left out
)

var (
	codeSpan = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("`+[^`]*(`+|$)") })
	bareName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^`[\\w./-]{1,40}`$") })
	// codeLine finds indentation, a diff, an operator, a call, a statement, a command's option, or a labelled secret.
	codeLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\t|  |[+#@]|-\S|-  |//|/\*|\$ )|[{}=<>|\\]|&&|\$[^\d\s]|\w[(\[]|;$|\s--?[a-zA-Z]|` +
			`^(import|from|package|def|func|class|return|const|let|var|SELECT|INSERT|UPDATE|DELETE|DROP) |` +
			`(?i:(password|passwd|passphrase|secret|token|key)"?(:| is) +\S)`)
	})
)

// prose returns up to limit bytes of the sentences in text, without what looks like code, an address or a
// secret. It errs towards leaving out. whole reports whether nothing was.
func prose(text string, limit int) (kept string, whole bool) {
	text = excerpt.Unstyled(text)
	if len(text) > maxRead {
		text = text[:strings.LastIndexByte(text[:maxRead], '\n')+1] + gap
	}
	var lines []string
	fence := ""     // that of the open block of code
	inCode := false // code that has no fence lasts until an empty line
	for line := range strings.Lines(text) {
		line = strings.TrimRightFunc(strings.Map(visible, line), unicode.IsSpace)
		bare := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(bare, fence) && strings.Trim(bare, "`~") == "" {
				fence = ""
			}
			continue
		case bare == "":
			inCode = false
		case strings.HasPrefix(bare, "```"), strings.HasPrefix(bare, "~~~"):
			fence = bare[:len(bare)-len(strings.TrimLeft(bare, "`~"))]
			line = gap
		default:
			line = codeSpan().ReplaceAllStringFunc(line, keepName)
			inCode = inCode || codeLine().MatchString(line) || strings.Contains(bare, "PRIVATE KEY")
			line = hideWords(line)
			if inCode {
				line = gap
			}
			if strings.Count(bare, "```")%2 == 1 {
				fence = "```" // a block that begins after some words
			}
		}
		if len(lines) == 0 || line != lines[len(lines)-1] {
			lines = append(lines, line)
		}
	}
	kept = strings.TrimSpace(strings.Join(lines, "\n"))
	if len(kept) > limit {
		kept = strings.ToValidUTF8(kept[:limit-len(gap)], "") + gap
	}
	return kept, !strings.Contains(kept, gap)
}

// label is prose for a name or an option, on one line.
func label(text string) string {
	kept, _ := prose(text, maxLabel)
	return strings.ReplaceAll(kept, "\n", " ")
}

// visible drops the characters that control a terminal or the direction of text.
func visible(r rune) rune {
	if r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
		return -1
	}
	return r
}

// keepName keeps a span between backticks only if it is one name, such as a file's.
func keepName(span string) string {
	if bareName().MatchString(span) {
		return span
	}
	return gap
}

// hideWords leaves out web addresses, and words that may be secrets although the run does not know them.
func hideWords(line string) string {
	words := strings.Fields(secret.HideKeys(line))
	for i, word := range words {
		bare := strings.TrimFunc(word, unicode.IsPunct)
		if strings.Contains(word, "://") || strings.Contains(word, "****") || secret.Suspect("", strings.Trim(bare, "`")) {
			words[i] = gap
		}
	}
	return strings.Join(slices.CompactFunc(words, func(a, b string) bool { return a == gap && b == gap }), " ")
}
