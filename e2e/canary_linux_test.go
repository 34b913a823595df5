package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// A witness keeps the failures that a project reports, in place of failing.
type witness struct {
	*testing.T
	failures *strings.Builder
}

func (w witness) Errorf(format string, args ...any) { fmt.Fprintf(w.failures, format+"\n", args...) }

// The key is leaked on purpose, so no other test may run beside this one.
func TestALeakedKeyFailsItsTest(t *testing.T) {
	const storeAndLeak = `
LEAK=$FRONT$BACK
mkdir -p ~/.hmz/secrets ~/.hmz/providers/cli/name/home
cd ~/.hmz
echo "$LEAK" | tee secrets/key providers/cli/name/provider.json > providers/cli/name/home/provider.json
echo "$LEAK" > "$TMPDIR/cli.log"
echo "to stderr $LEAK" >&2
`
	failures := new(strings.Builder)
	t.Run("leaking", func(t *testing.T) {
		p := rig.New(witness{t, failures})
		p.Setenv("FRONT", rig.Canary[:12]) // hmz would withhold and mask a variable that holds it whole
		p.Setenv("BACK", rig.Canary[12:])
		p.Wait(p.Exec("sh", "-ec", storeAndLeak))
		p.Write(".hmz/flows/leak.star", `
def main(ctx):
    ctx.workspace.exec(["sh", "-c", 'sh -c "sleep 1; true" "fenced-$FRONT$BACK"'])
    return "to stdout " + ctx.task

flow(main)
`)
		run := p.Command("exec", "-f", "leak", "--task-file", "-")
		run.Stdin = strings.NewReader(rig.Canary)
		if ran := p.Wait(run); ran.Code != 0 {
			t.Fatalf("hmz exec: %+v", ran)
		}
	})
	for _, place := range []string{"to stdout", "to stderr", "/epic.jsonl", "/events.jsonl", "/cli.log", "/home/provider.json", "fenced-" + rig.Canary} {
		if !strings.Contains(failures.String(), place) {
			t.Errorf("the leak at %q went unseen:\n%s", place, failures)
		}
	}
	for _, store := range []string{"/secrets/key,", "/name/provider.json,"} {
		if strings.Contains(failures.String(), store) {
			t.Errorf("%s counted as a leak:\n%s", store, failures)
		}
	}
}
