// Package pulltext writes the Markdown that hmz puts on a forge. Hidden marks tell hmz's text from people's.
package pulltext

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// GitHub takes 65,536 characters of text, and 256 of a title. The rest is room for a template and for people.
	longestText  = 48000
	longestTitle = 200

	markStart   = "<!-- hmz:"
	commentMark = markStart + "comment "
	markEnd     = " -->"

	// gap is a space of no width. It takes the meaning out of the signs on either side, and nobody sees it.
	gap = "\u200b"
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// Each of these has two groups, between which a gap goes.
var (
	// GitLab obeys a line such as /merge, and so do many bots.
	slashCommand = pattern(`(?im)^([ \t]*)(/[a-z_-]+(?:[ \t]|$))`)
	mention      = pattern(`(@)([^\s\x{200b}@])`)
	// HTML could hide the rest of the text, an image would be fetched, and an entity could spell any sign.
	markup    = []func() *regexp.Regexp{pattern(`(<)([A-Za-z/!?])`), pattern(`(!)(\[)`), pattern(`(&)(#|\w+;)`)}
	reference = []func() *regexp.Regexp{
		pattern(`(#)([^\s\x{200b}#])`), pattern(`(!|(?i:GH-))(\d)`), pattern(`(/(?i:issues|pulls?|merge_requests|work_items)/)(\d)`),
		pattern(`(\\)([[:punct:]])`),
	}
)

func separate(text string, patterns ...func() *regexp.Regexp) string {
	for _, p := range patterns {
		text = p().ReplaceAllString(text, "${1}"+gap+"${2}")
	}
	return text
}

// Harmless returns text that mentions nobody, and has no HTML and no image. It may still name and close issues.
func Harmless(text string) string {
	return separate(separate(plain(text), mention), markup...)
}

// Inert is [Harmless] for an agent's text, which must not name or close an issue either.
func Inert(text string) string { return separate(Harmless(text), reference...) }

// Quote makes a block quote of text. A code block or a list that the text leaves open ends with the quote.
func Quote(text string) string {
	return "> " + strings.ReplaceAll(strings.TrimSpace(plain(text)), "\n", "\n> ")
}

// plain drops control characters, and makes every line end a newline.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Clip cuts text to about limit bytes, and says so. Mask a text before it is cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}

// outgoing is done to all text: it can then neither pass for a mark nor give the server a command.
func outgoing(text string, limit int) string {
	text = strings.ReplaceAll(plain(text), markStart, "<"+gap+markStart[1:])
	return separate(Clip(strings.TrimSpace(text), limit), slashCommand)
}

// Title returns text as one line that a server takes.
func Title(text string) string {
	return Clip(strings.Join(strings.Fields(plain(text)), " "), longestTitle)
}

func keyMark(key string) string {
	digest := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s%x%s", commentMark, digest[:16], markEnd)
}

// Comment returns the text of a comment, with a mark for its key as the last line.
func Comment(text, key string) string { return outgoing(text, longestText) + "\n\n" + keyMark(key) }

func lastLine(text string) string {
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// IsMarked reports whether a comment ends as [Comment] ends it. A reply that quotes such a comment does not.
func IsMarked(body string) bool {
	last := lastLine(body)
	return strings.HasPrefix(last, commentMark) && strings.HasSuffix(last, markEnd) && len(last) == len(keyMark(""))
}

// HasKey reports whether a comment has the mark of that key, also if a person has since written below it.
func HasKey(body, key string) bool { return strings.Contains("\n"+body, "\n"+keyMark(key)) }
