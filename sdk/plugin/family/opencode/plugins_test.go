package opencode

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestProjectPlugin(t *testing.T) {
	for _, row := range []struct {
		name, content string
		found         bool
	}{
		{"repo/.opencode/plugins/x.ts", "", true},
		{"repo/sub/opencode.jsonc", `{"plugin": ["x"]}`, true},
		{"repo/.opencode/opencode.json", `{"plugins" /**/ : ["x"]}`, true},
		{"repo/opencode.json", `{"\u0070lugin": ["x"]}`, true},
		{"repo/opencode.json", `{"plugin": [ ], "model": "plugin"}`, false},
		{".opencode/plugins/x.js", "", false},
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{"repo/.git": {}, "repo/sub/file": {}, row.name: {Data: []byte(row.content)}}); err != nil {
			t.Fatal(err)
		}
		if got := (CLI{App: "opencode"}).projectPlugin(filepath.Join(root, "repo/sub")); (got != "") != row.found {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}
