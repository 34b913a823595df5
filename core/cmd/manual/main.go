// Command manual writes the parts of docs/reference that come from the code, or the man pages.
// Run it in the root of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/ui/cli"
)

func main() {
	check := flag.Bool("check", false, "change nothing, and fail if a page is out of date")
	man := flag.String("man", "", "write the man pages into `DIR` instead")
	flag.Parse()
	if err := run(*check, *man); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(check bool, manDir string) (err error) {
	if manDir != "" {
		for name, roff := range manPages(cli.Tree()) {
			err = errors.Join(err, os.WriteFile(filepath.Join(manDir, name+".1"), roff, 0o644))
		}
		return err
	}
	pages, _ := filepath.Glob("docs/reference/*.md") // the pattern is sound
	if len(pages) == 0 {
		return errors.New("docs/reference has no pages; run this in the root of the checkout")
	}
	for _, page := range pages {
		err = errors.Join(err, update(page, check))
	}
	return err
}

// update writes a page's generated parts anew. With check, it only says whether that would change them.
func update(page string, check bool) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	fresh, err := fill(string(old))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", page, err)
	case fresh == string(old):
		return nil
	case check:
		return errors.New(page + " is out of date; run 'make generate'")
	}
	return os.WriteFile(page, []byte(fresh), 0o644)
}
