package e2e

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/manual"
	"hmz.local/e2e/internal/rig"
)

var (
	codeSpan     = regexp.MustCompile("`[^`]+`")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	pages := manual.Pages(t)
	anchors := map[string][]string{}
	for _, page := range pages {
		for _, heading := range page.Headings {
			// As GitHub makes them.
			anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
			anchors[page.Path] = append(anchors[page.Path], anchor)
		}
	}
	for _, page := range pages {
		for _, link := range relativeLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(page.Prose, ""), -1) {
			target, anchor := page.Path, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(page.Path), link[1])
			}
			if _, err := os.Stat(filepath.Join(rig.Checkout(), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", page.Path, target)
			} else if anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s links to %s#%s, but its headings are %q", page.Path, target, anchor, anchors[target])
			}
		}
	}
}

func TestDocsAreEachListedOnce(t *testing.T) {
	t.Parallel()
	_, contents, _ := strings.Cut(manual.Read(t, "README.md").Prose, "## Manual\n")
	for _, page := range manual.Pages(t) {
		if times := strings.Count(contents, "("+page.Path+")"); times != 1 && path.Dir(page.Path) != "." {
			t.Errorf("the README's table of the manual has %s %d times, want once", page.Path, times)
		}
	}
}
