package scripts

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
)

// folders are those of core/internal, from the top down. A package may import
// from its own folder and from those below.
var folders = []string{"ui", "run", "flow", "agent", "env", "machine", "record", "self", "config", "fsutil"}

func TestImportsPointDown(t *testing.T) {
	for _, fault := range importFaults(t, checkout()) {
		t.Error(fault)
	}
}

func TestImportRules(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"core/cmd/hmz", "core/internal/ui/cli", ""},
		{"core/internal/run", "core/internal/flow/flowverse", ""},
		{"core/internal/run", "sdk/plugin/failure", ""},
		{"plugins/a", "plugins/a/internal/b", ""},
		{"core/internal/run", "plugins/a", "only the SDK"},
		{"plugins/a", "core", "only the SDK"},
		{"plugins/a", "plugins/b", "only the SDK"},
		{"runners/a", "runners/b", "only the SDK"},
		{"sdk/plugin", "core/internal/record/event", "only the SDK"},
		{"core/internal/record/event", "core/internal/run", "above record"},
		{"core/internal/machine/ssh", "core/internal/agent", "above machine"},
		{"core/internal/ui/cli", "core", "above ui"},
		{"core/internal/novel", "sdk/plugin", "is in none of the folders"},
	} {
		faults := importFaults(t, tree(test.from+"/a.go", `package a; import "hmz.local/`+test.to+`"`))
		if got := strings.Join(faults, "\n"); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s imports %s: got %q, want %q", test.from, test.to, got, test.want)
		}
	}
}

// importFaults reads the source itself, so the rules hold for every platform
// and build tag.
func importFaults(t *testing.T, files fs.FS) (faults []string) {
	eachFile(t, files, ".", func(file string) {
		if path.Ext(file) != ".go" {
			return
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), file, read(t, files, file), parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		from := path.Dir(file)
		depth, placed := depthOf(from)
		if !placed {
			faults = append(faults, from+" is in none of the folders that scripts/imports_test.go lists")
			return
		}
		for _, spec := range parsed.Imports {
			to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, "`\""), "hmz.local/")
			if !ours || moduleOf(to) == "sdk" {
				continue
			}
			toDepth, toPlaced := depthOf(to)
			if moduleOf(to) != moduleOf(from) {
				faults = append(faults, fmt.Sprintf("%s imports %s: modules share only the SDK", file, to))
			} else if toPlaced && toDepth < depth && !strings.HasSuffix(file, "_test.go") {
				faults = append(faults, fmt.Sprintf("%s imports %s, which is above %s", file, to, folders[depth]))
			}
		}
	})
	return slices.Compact(faults)
}

func moduleOf(dir string) string {
	first, rest, _ := strings.Cut(dir, "/")
	if first == "plugins" || first == "runners" {
		name, _, _ := strings.Cut(rest, "/")
		return first + "/" + name
	}
	return first
}

// depthOf returns an index into folders, or -1 for what is above them all.
func depthOf(dir string) (depth int, placed bool) {
	rest, internal := strings.CutPrefix(dir, "core/internal/")
	if !internal {
		return -1, true
	}
	name, _, _ := strings.Cut(rest, "/")
	depth = slices.Index(folders, name)
	return depth, depth >= 0
}
