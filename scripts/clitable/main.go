// Command clitable writes the table of docs/reference/clis.md from the adapters' manifests.
// Run it in the root of the checkout.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	page    = "docs/reference/clis.md"
	opening = "<!-- `make generate` writes this table. -->\n"
	closing = "<!-- End of the table. -->\n"
)

type manifest struct {
	Name, Description    string
	Tested, Capabilities []string
	Unverified           bool
	Presets              []manifest

	adapter string // which has it as a preset, or else its own name
}

func main() {
	check := flag.Bool("check", false, "change nothing, and fail if the table is out of date")
	flag.Parse()
	if err := run(*check); err != nil {
		fmt.Fprintln(os.Stderr, "clitable:", err)
		os.Exit(1)
	}
}

func run(check bool) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return errors.New(page + " has lost the comments around its table")
	}
	manifests, err := describeAll()
	if err != nil {
		return err
	}
	fresh := before + opening + "\n" + table(manifests) + "\n" + closing + after
	switch {
	case fresh == string(old):
		return nil
	case check:
		return errors.New(page + " does not match the manifests; run 'make generate'")
	}
	return os.WriteFile(page, []byte(fresh), 0o666)
}

// describeAll builds every adapter in one command, and returns their manifests and their presets', by name.
func describeAll() (manifests []manifest, err error) {
	bin, err := os.MkdirTemp("", "clitable")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(bin)
	modules, _ := filepath.Glob("plugins/*/go.mod") // the pattern is sound
	build := exec.Command("go", "build", "-ldflags=-s", "-o", bin+"/")
	for _, module := range modules {
		build.Args = append(build.Args, "./"+filepath.Dir(module))
	}
	if printed, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the adapters: %w\n%s", err, printed)
	}
	for _, module := range modules {
		var m manifest
		describe := exec.Command(filepath.Join(bin, filepath.Base(filepath.Dir(module))), "describe")
		describe.Stderr = os.Stderr
		printed, err := describe.Output()
		if err == nil {
			err = json.Unmarshal(printed, &m)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", describe, err)
		}
		for _, listed := range append(m.Presets, m) {
			listed.adapter = m.Name
			manifests = append(manifests, listed)
		}
	}
	slices.SortFunc(manifests, func(a, b manifest) int { return cmp.Compare(a.Name, b.Name) })
	return manifests, nil
}

func table(manifests []manifest) string {
	rows := []string{row("CLI", "What it is", "Run for real", "Capabilities"), "|---|---|---|---|\n"}
	for _, m := range manifests {
		about, tested := m.Description, cmp.Or(strings.Join(m.Tested, ", "), "-")
		if m.adapter != m.Name {
			about += "; a preset of `" + m.adapter + "`"
		}
		if m.Unverified {
			tested = "*unverified*"
		}
		rows = append(rows, row(link(m.Name), about, tested, strings.Join(slices.Sorted(slices.Values(m.Capabilities)), ", ")))
	}
	return strings.Join(rows, "")
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// link leads to the CLI's section of the page. TestDocsLinksResolve fails if it has none.
func link(name string) string { return fmt.Sprintf("[%s](#%[1]s)", name) }
