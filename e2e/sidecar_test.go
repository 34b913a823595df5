package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestASidecarInDockerSeesOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	builder := targetFor(t, p, "docker")
	p.Write("sub/source", "")
	p.Write("build.star", `
ROUTED = [sidecar("builder", ["busybox"], vars = ["NPM_TOKEN"]), sidecar("builder", ["sleep"], timeout = 0.2)]

def main(ctx):
    return "|".join([getattr(ctx.agents, role).turn("RUN<<%s>>" % command).text.strip() for role, command in [
        ("a", "cd sub; echo piped | busybox sh -c 'test -e /.dockerenv && cat >built; env >seen; exit 7'; echo $?"),
        ("a", "sleep 600; echo $?"),
        ("a", """bash -lc 'busybox sh -c "trap \\"echo caught; exit 3\\" USR1; touch ready; while sleep 0.05; do :; done" & until [ -e ready ]; do :; done; kill -USR1 $!; wait $!; echo $?' 2>&1 | tail -n 2"""),
        ("reader", "busybox touch forbidden 2>/dev/null; echo $?"),
    ]])

flow(main, agents = {"a": agent(online = "none", sidecars = ROUTED), "reader": agent(local = "read", sidecars = ROUTED)}, envs = {"builder": env()})
`)
	p.Setenv("FROM_SHELL", "1")
	ended := execute(t, p, 0, "-f", "./build.star", "-a", "scripted", "-e", "builder="+builder.spec+"/./", "--ae", "NPM_TOKEN=allowed", "--ae", "AGENTS=1", "--var", "NAMED=1")
	if got := fmt.Sprint(ended.Value); got != "7|hmz: sleep did not finish within 200ms\n124|caught\n3|1" || p.Read("sub/built") != "piped\n" {
		t.Errorf("got %q", got)
	}
	seen := p.Read("sub/seen")
	for _, other := range []string{"FROM_SHELL", "AGENTS", "NAMED", "HMZ_", "BASH_ENV", p.Home} {
		if strings.Contains(seen, other) || !strings.Contains(seen, "NPM_TOKEN=allowed") {
			t.Fatalf("the build saw\n%s", seen)
		}
	}
}
