// Package manual reads hmz's Markdown pages, so that tests can try what they say.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// A Page is one Markdown file.
type Page struct {
	Path     string // from the checkout
	Prose    string // all but the blocks
	Headings []string
	Blocks   []Block
}

// A Block is a fenced example.
type Block struct {
	Where    string // path:line
	Section  string // the heading above it
	Lead     string // the last line of prose before it
	Language string
	Text     string
}

var heading = regexp.MustCompile(`^#+ (.*)`)

// Pages returns the pages at the top of the checkout, and all under docs/.
func Pages(t testing.TB) (pages []Page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		paths, _ := fs.Glob(os.DirFS(rig.Checkout()), pattern)
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			pages = append(pages, Read(t, path))
		}
	}
	return pages
}

// Read returns the page at a path from the checkout.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := fs.ReadFile(os.DirFS(rig.Checkout()), path)
	if err != nil {
		t.Fatal(err)
	}
	page := Page{Path: path}
	var prose strings.Builder
	var next Block
	inside := false
	for i, line := range strings.Split(string(text), "\n") {
		language, isFence := strings.CutPrefix(line, "```")
		switch {
		case isFence && inside:
			page.Blocks = append(page.Blocks, next)
			next, inside = Block{Section: next.Section}, false
		case isFence:
			next.Where, next.Language, inside = fmt.Sprintf("%s:%d", path, i+1), language, true
		case inside:
			next.Text += line + "\n"
		case line != "":
			prose.WriteString(line + "\n")
			next.Lead = line
			if found := heading.FindStringSubmatch(line); found != nil {
				next.Section = found[1]
				page.Headings = append(page.Headings, found[1])
			}
		}
	}
	if inside {
		t.Fatalf("%s: the block is never closed", next.Where)
	}
	page.Prose = prose.String()
	return page
}
