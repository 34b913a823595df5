package unsaved

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestIgnoredFilesAreSorted(t *testing.T) {
	names := strings.Fields(`../node_modules/a/b app/node_modules env/CACHEDIR.TAG env/lib/x env/pyvenv.cfg src/__pycache__/a.pyc
		src/a.egg-info/PKG-INFO src/build/gen.py target/CACHEDIR.TAG target/debug/deps/x`)
	for range 2 {
		got := fmt.Sprint(sortIgnored(names))
		if want := "{[src/build/gen.py] [] [../node_modules app/node_modules env src/a.egg-info]}"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		slices.Reverse(names)
	}
}
