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
        ("a", """bash -lc 'busybox sh -c "exec 2>/dev/null; trap \\"echo caught; exit 3\\" USR1; touch ready; while sleep 0.05; do :; done" & until [ -e ready ]; do :; done; kill -USR1 $!; wait $!; echo $?' 2>&1 | tail -n 2"""),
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

func TestAnAnchoredAgentsSidecarGetsTheSecretThatItNames(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	anchorTo(t, p, "local", "")
	p.Write("side.star", `
def main(ctx):
    return ctx.agents.a.turn("RUN<<echo [$NPM_TOKEN] $(printenv NPM_TOKEN OTHER_TOKEN | wc -c)>>", env = ctx.envs.far).text.strip()

flow(main, agents = {"a": agent(sidecars = [sidecar("side", ["printenv"], vars = ["NPM_TOKEN"])])}, envs = {"far": env(), "side": env()})
`)
	ended := execute(t, p, 0, "-f", "./side.star", "-a", "scripted", "-e", "far=ssh@far", "-e", "side=ssh@far", "--ae", "NPM_TOKEN=allowed", "--ae", "OTHER_TOKEN=kept")
	if ended.Value != "[] 8" {
		t.Errorf("got %q", ended.Value)
	}
}

func TestFlowShowGivesSidecarsAndTheirFaults(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for sidecars, want := range map[string]string{
		`[sidecar("s", ["npm"], vars = ["A"])]`:   "runs npm in s, for up to 10m0s, with A",
		`[sidecar("s", ["npm"], vars = ["A=1"])]`: "vars takes names alone",
		`["npm"]`: "got a string in the list",
		`""`:      "want a list",
	} {
		p.Write("s.star", `flow(lambda ctx: None, agents = {"a": agent(sidecars = `+sidecars+`)}, envs = {"s": env()})`)
		if ran := p.Run("flow", "show", "./s.star"); !strings.Contains(ran.Stdout+ran.Stderr, want) {
			t.Errorf("%s: got %+v", sidecars, ran)
		}
	}
}
