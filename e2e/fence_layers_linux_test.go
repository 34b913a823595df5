package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"hmz.local/sdk/plugin/sandbox"
)

const layersFlow = `
WRITE = """set -e
cat ~/.cache/pip/warm $IN_TMP/warm
echo agent | tee -a ~/.cache/pip/warm $IN_TMP/warm ~/.cargo/new $IN_TMP.new >/dev/null
rm -r ~/.cache/pip/doomed && mkdir ~/.cache/pip/doomed
if cat ~/.cargo/credentials.toml; then exit 1; fi"""

def main(ctx):
    said = ctx.agents.worker.turn("RUN<<%s>>" % WRITE).text.strip()
    seen = ctx.workspace.exec("cat ~/.cache/pip/warm $IN_TMP.new; ls ~/.cache/pip/doomed", check = True).stdout
    other = ctx.agents.reviewer.turn("RUN<<cat ~/.cache/pip/warm $IN_TMP/warm>>").text.strip()
    return "|".join([" ".join(said.split()[:2]), " ".join(seen.split()), " ".join(other.split())])

flow(main, agents = {"worker": agent(), "reviewer": agent(local = "read")})
`

func TestToolHomesAndTmpHavePrivateLayers(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode fenceMode) {
		if mode.noNamespaces() {
			return
		}
		y := newYard(t, mode)
		y.Setenv("IN_TMP", y.Getenv("TMPDIR")+"/mine") // under /tmp
		y.shell(`mkdir -p $IN_TMP ~/.cache/pip ~/.cache/pip/doomed ~/.cargo
			echo user | tee ~/.cache/pip/warm ~/.cache/pip/doomed/file ~/.cargo/credentials.toml $IN_TMP/warm`)
		const state = `cd ~; find .cache .cargo $IN_TMP* -type f | sort | xargs grep .`
		before := y.shell(state)

		ended, notices := y.run(layersFlow, "-a", "scripted")
		if want := "user user|user agent agent|user user"; ended.Value != want {
			t.Errorf("got %+v, want %q\n%s", ended, want, notices)
		}
		if after := y.shell(state); after != before {
			t.Errorf("the user's files were\n%s\nand are\n%s", before, after)
		}
	})
}

func TestTmpShowsWhatTheUserPutsThereLater(t *testing.T) {
	t.Parallel()
	y := newYard(t, fenceMode{})
	late := filepath.Join(sandbox.TempDir(t), "late")
	y.Setenv("LATE", late)
	go func() {
		for t.Context().Err() == nil {
			if _, err := os.Stat(filepath.Join(y.Dir, "looked")); err == nil {
				_ = os.WriteFile(late, []byte("here"), 0o644)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}()
	y.Setenv("PROBES", `until cat $LATE 2>/dev/null; do : >looked; sleep 0.05; done`)
	if ended, notices := y.run(`flow(lambda ctx: ctx.workspace.exec('sh -c "$PROBES"', timeout = 60).stdout)`); ended.Value != "here" {
		t.Errorf("got %+v\n%s", ended, notices)
	}
}
