package layout

import (
	"testing"

	"hmz.local/core/internal/grant"
)

func TestANewFolderOfSettingsStaysOnlyWhileEmpty(t *testing.T) {
	yard(t)
	for _, test := range []struct {
		name, agent, after string
		notices            int
	}{
		{"empty", "mkdir .rival", "test -d .rival", 0},
		{"filled after a sweep", "mkdir .rival; touch .rival/.hook", "test ! -e .rival", 1},
		{"a link to an empty one", "mkdir bare; ln -s bare .rival", "test -d bare -a ! -L .rival", 1},
		{"an empty file", "touch .rival", "test ! -e .rival", 1},
		{"in the place of a file", "mkdir .mcp.json", "test ! -e .mcp.json", 1},
		{"hmz's own", "mkdir .hmz", "test ! -e .hmz", 1},
	} {
		sh(t, "rm -rf new; mkdir new")
		r := request("~/new", grant.Grant{})
		r.CLI.Config = append(r.CLI.Config, "work/.mcp.json")
		plan, err := Resolve(r)
		if err != nil {
			t.Fatal(err)
		}
		sh(t, "mkdir new/.rival")
		spared := plan.Sweep()
		sh(t, "cd new; rmdir .rival; "+test.agent)
		if notices := plan.Sweep(); len(spared) > 0 || len(notices) != test.notices {
			t.Errorf("%s: got %q and then %q, want none and then %d", test.name, spared, notices, test.notices)
		}
		sh(t, "cd new; "+test.after)
	}
}
