// Command manual writes docs/commands.md, or the man pages, from hmz's own
// commands. Run it in the root of the checkout.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"hmz.local/core/internal/ui/cli"
)

const page = "docs/commands.md"

func main() {
	check := flag.Bool("check", false, "change nothing, and fail if "+page+" is out of date")
	man := flag.String("man", "", "write the man pages into `DIR` instead")
	flag.Parse()
	if err := run(*check, *man); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(check bool, manDir string) error {
	root := cli.Tree()
	switch {
	case manDir != "":
		var err error
		for name, roff := range manPages(root) {
			err = errors.Join(err, os.WriteFile(filepath.Join(manDir, name+".1"), roff, 0o644))
		}
		return err
	case !check:
		return os.WriteFile(page, []byte(reference(root)), 0o644)
	}
	old, err := os.ReadFile(page)
	if err == nil && string(old) != reference(root) {
		return errors.New(page + " is out of date; run 'make generate'")
	}
	return err
}
