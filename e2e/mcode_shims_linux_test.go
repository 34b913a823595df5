package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// The second turn looks for mcode's own programs, which the sweep after the first must leave.
const plantOnMcodesPath = `
def main(ctx):
    session = ctx.agents.a.session()
    session.turn("RUN<<sh plant.sh>>")
    return session.turn("RUN<<sh use.sh>>").text

flow(main, agents = {"a": agent()})
`

func TestRealCLIsMcodeLeavesNoProgramOnItsPath(t *testing.T) {
	sandbox.Extra(t, "mcode")
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		u := newMockedUser(t, "mcode")
		u.vendor.Handle("llm.example.test/v1/", u.vendor.Model.ServeHTTP)
		u.writeHome(".minimax/config.yaml", mcodeProvider("https://llm.example.test", "${MINIMAX_API_KEY}"))
		u.Setenv("MINIMAX_API_KEY", rig.Canary)
		u.Write("plant.star", plantOnMcodesPath)
		u.Write("plant.sh", `for dir in bin shims; do install plant.sh ~/.minimax/$dir/planted || exit; done; touch planted`)
		u.Write("use.sh", `test -x ~/.minimax/bin/mavis-trash && command -v rm >found`)
		argv := slices.Concat(mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", "./plant.star", "-a", "mcode"})
		wantAside := 0
		if mode.noNamespaces() {
			wantAside = 2
		}
		for _, home := range []string{"new", "used"} {
			ran := u.Wait(u.Exec(argv[0], argv[1:]...))
			if ran.Code != 0 || !there(filepath.Join(u.Dir, "planted")) {
				t.Fatalf("in a %s home, nothing was planted: %s%s", home, ran.Stdout, ran.Stderr)
			}
			if found := u.Read("found"); !strings.Contains(found, ".minimax/shims/rm") {
				t.Errorf("in a %s home, mcode's rm is %q", home, found)
			}
			if left, _ := filepath.Glob(u.Home + "/.minimax/*/planted"); len(left) > 0 {
				t.Errorf("a %s home still has %q", home, left)
			}
			aside, _ := filepath.Glob(u.Home + "/.minimax/*.hmz-aside-*/was-*/*")
			isMcodes := func(path string) bool { return filepath.Base(path) != "planted" }
			if len(aside) != wantAside || slices.ContainsFunc(aside, isMcodes) {
				t.Errorf("in a %s home, %q were set aside", home, aside)
			}
			for _, path := range append(aside, u.Dir+"/planted", u.Dir+"/found") {
				must(t, os.Remove(path))
			}
		}
	}, "as an ordinary user", "with EPERM for namespaces")
}
