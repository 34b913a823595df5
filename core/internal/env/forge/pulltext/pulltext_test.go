package pulltext

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// markdown draws text from the pieces that mean something to a forge or to this package.
func markdown() *rapid.Generator[string] {
	pieces := []string{
		"\n", "\r", " ", "@", "#", "!", "<", "&", "\\", "1", "bob", "fixes ", "GH-", "/merge", "/issues/", "[", "```", "<!--", "-->", "\x00", "## Tests",
		"<!-- hmz:", "<!-- hmz:begin summary -->", "<!-- hmz:end summary -->", keyMark("other"),
	}
	return rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(all []string) string { return strings.Join(all, "") })
}

func TestInertTextMeansNothingToAForge(t *testing.T) {
	meaningful := regexp.MustCompile(`@\w|#\d|!\d|GH-\d|/issues/\d|<[a-zA-Z!/]|!\[|&#|(?m:^\s*/merge(\s|$))`)
	rapid.Check(t, func(t *rapid.T) {
		text := outgoing(Inert(markdown().Draw(t, "text")), longestText)
		if found := meaningful.FindString(text); found != "" {
			t.Fatalf("%q is left in %q", found, text)
		}
	})
}

func TestTextCannotPassForAMark(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		comment := Comment(markdown().Draw(t, "text"), "key")
		if !IsMarked(comment) || !HasKey(comment, "key") || HasKey(comment, "other") {
			t.Fatalf("%q", comment)
		}
		if reply := Quote(comment); IsMarked(reply) || HasKey(reply, "key") {
			t.Fatalf("a reply counts as hmz's: %q", reply)
		}
	})
}

func TestAnUpdateChangesOnlyThePartsOfHmz(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := func() []Part {
			return []Part{{"summary", "Done", markdown().Draw(t, "summary")}, {"checks", "Checks", markdown().Draw(t, "checks")}}
		}
		template, first, second := markdown().Draw(t, "template"), parts(), parts()
		above, below := "Mine.\r\n<!-- hmz:begin summary -->mine too\n", "\r\n- [x] Mine"
		if got, want := Update(above+Fill(template, first)+below, second), above+Fill(template, second)+below; got != want {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}

func TestPartsGoUnderTheTemplatesHeadings(t *testing.T) {
	template := "---\nname: x\n---\n<!--\n# Summary\n-->\n## Types of changes\n```\n# Tests\n```\n## Description\n<!-- Say\nwhat. -->\n**How was it tested?**\n- [ ] By hand\n"
	got := Fill(template, []Part{{"task", "Task", "T"}, {"summary", "Done", "S"}, {"checks", "Checks", "C"}, {"cost", "Cost", "M"}})
	got = strings.Join(strings.Fields(regexp.MustCompile(`<!-- hmz:.*? -->`).ReplaceAllString(got, "")), " ")
	want := "## Task T <!-- # Summary --> ## Types of changes ``` # Tests ``` ## Description <!-- Say what. --> S **How was it tested?** C - [ ] By hand ## Cost M"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
