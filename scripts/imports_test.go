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

// layers places every package of core/internal, from the top down. A package
// may import from its own layer and from those below. Subpackages go with
// their parent.
var layers = []layer{
	{"front", []string{"cli", "daemon", "progress", "tui", "web"}},
	{"run", []string{"run", "checkpoint", "trace", "doctor", "export", "flowverse", "flowtest", "gc", "live", "setup", "solo"}},
	{"flow", []string{"flow", "effect", "journal"}},
	{"agent", []string{"agent", "account", "adapter", "failover", "quota", "environment", "gateway", "tether", "toolfence", "toolserver"}},
	{"machine", []string{"copies", "fence", "machine", "mirror", "profile", "supervisor"}},
	{"base", []string{
		"atomicfile", "budget", "bundle", "crash", "epic", "event", "excerpt", "filelock", "filesync", "gitrepo", "grant",
		"paths", "price", "scaffold", "schema", "scope", "secret", "settings", "skill", "spec", "suggest", "textfile", "tree", "update", "usage", "version",
	}},
}

type layer struct {
	name     string
	packages []string
}

func TestImportsPointDown(t *testing.T) {
	for _, fault := range importFaults(t, checkout()) {
		t.Error(fault)
	}
}

func TestImportRules(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"core/cmd/hmz", "core/internal/cli", ""},
		{"core/internal/run", "core/internal/flowverse", ""},
		{"core/internal/run", "sdk/plugin/failure", ""},
		{"plugins/a", "plugins/a/internal/b", ""},
		{"core/internal/run", "plugins/a", "only the SDK"},
		{"plugins/a", "core", "only the SDK"},
		{"plugins/a", "plugins/b", "only the SDK"},
		{"sdk/plugin", "core/internal/event", "only the SDK"},
		{"core/internal/event", "core/internal/run", "base layer"},
		{"core/internal/machine/ssh", "core/internal/agent", "machine layer"},
		{"core/internal/cli", "core", "front layer"},
		{"core/internal/novel", "sdk/plugin", "has no layer"},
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
			faults = append(faults, from+" has no layer: place it in scripts/imports_test.go")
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
				faults = append(faults, fmt.Sprintf("%s imports %s, which is above the %s layer", file, to, layers[depth].name))
			}
		}
	})
	return slices.Compact(faults)
}

func moduleOf(dir string) string {
	first, rest, _ := strings.Cut(dir, "/")
	if first == "plugins" {
		name, _, _ := strings.Cut(rest, "/")
		return first + "/" + name
	}
	return first
}

// depthOf returns an index into layers, or -1 for what is above them all.
func depthOf(dir string) (depth int, placed bool) {
	rest, internal := strings.CutPrefix(dir, "core/internal/")
	if !internal {
		return -1, true
	}
	name, _, _ := strings.Cut(rest, "/")
	depth = slices.IndexFunc(layers, func(l layer) bool { return slices.Contains(l.packages, name) })
	return depth, depth >= 0
}
