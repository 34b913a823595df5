package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hmz.local/e2e/internal/rig"
)

// keptIdle is how many idle sessions keep their CLI while no turn runs.
const keptIdle = 4

// pausing is for a flow that stands still at pause(ctx), until the test has counted its CLIs.
const pausing = `
def pause(ctx):
    ctx.workspace.exec("touch paused; until test -e counted; do sleep 0.05; done")
`

// clisIn counts the supervised CLIs that work in dir.
func clisIn(dir string) (count int) {
	supervisors := map[int]bool{}
	for _, p := range family(os.Getpid()) {
		supervisors[p.pid] = strings.HasPrefix(p.args, "hmz internal ") && !strings.Contains(p.args, "until test -e counted")
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.pid))
		if supervisors[p.parent] && !supervisors[p.pid] && cwd == dir && !strings.HasPrefix(p.args, "sleep") {
			count++
		}
	}
	return count
}

// countAtPause runs a flow, and lets it go on once the number of CLIs in dir has come down to want.
func countAtPause(t *testing.T, p *rig.Project, dir string, want int, args ...string) string {
	t.Helper()
	ran := make(chan rig.Result, 1)
	go func() { ran <- p.Run(append([]string{"exec", "--json"}, args...)...) }()
	for len(ran) == 0 && !there(filepath.Join(p.Dir, "paused")) { // the project's own deadline ends a run that hangs
		time.Sleep(50 * time.Millisecond)
	}
	waitUntil(t, fmt.Sprintf("at most %d CLIs run", want), func() bool { return clisIn(dir) <= want })
	if got := clisIn(dir); got != want {
		t.Errorf("%d CLIs run, want %d", got, want)
	}
	p.Write("counted", "")
	ended := endingOf(t, <-ran)
	if ended.How != "done" {
		t.Fatalf("the run ended with %+v", ended)
	}
	return fmt.Sprint(ended.Value)
}

// The first session has a hook and a tool, and the second a server in the background.
const manySessions = pausing + `
def shout(text):
    """Shouts."""
    return text.upper()

def main(ctx):
    env = ctx.envs.far or ctx.workspace
    agent = ctx.agents.agent
    hooked = agent.derive()
    hooked.on("pre_tool_use", lambda call: {"block": "vetoed" in call.command, "reason": "no"})
    hooked.tool(shout)
    first, serving, parent = hooked.session(env = env), agent.session(env = env), agent.session(env = env)
    first.turn("SAY<<first>>")
    first.turn("RUN<<echo kept >$TMPDIR/note>>")
    serving.turn("RUN<<sleep 600 >/dev/null 2>&1 & echo $! >pid>>")
    parent.turn("SAY<<parent>>")
    for n in range(int(ctx.task)):
        agent.session(env = env).turn("SAY<<%d>>" % n)
    pause(ctx)

    def steer():
        env.exec("until test -e waiting; do sleep 0.05; done")
        first.steer("SAY<<steered>>")

    steered = parallel([lambda: first.turn("RUN<<touch waiting>> HANG<<600>>").text, steer])[0]
    return [
        first.turn("HISTORY<<>>").text.split("\n")[0],
        steered,
        first.turn("RUN<<cat $TMPDIR/note>>").text,
        first.turn("RUN<<echo vetoed>>").text,
        first.turn('TOOL<<shout {"text": "hi"}>>').text,
        parent.fork().turn("HISTORY<<>>").text,
        serving.turn("RUN<<kill $(cat pid) && echo alive>>").text,
        ctx.usage().output_tokens // 100 - int(ctx.task),
    ]

flow(main, agents = {"agent": agent(needs = ["fork", "steer", "mcp", "pre_tool_use"])}, envs = {"far": env(optional = True)})
`

const afterManySessions = "[SAY<<first>> steered kept blocked: no HI SAY<<parent>> alive 11]"

func TestIdleSessionsGiveUpTheirCLIs(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("many.star", manySessions)
	if got := countAtPause(t, p, p.Dir, keptIdle+1, "-f", "./many.star", "-a", "scripted", "40"); got != afterManySessions {
		t.Errorf("got %s, want %s", got, afterManySessions)
	}
}

func TestIdleSessionsOnAnotherMachine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	target, server := sshTarget(t, p)
	p.Write("many.star", manySessions)
	got := countAtPause(t, p, server.Home, keptIdle+1, "-f", "./many.star", "-a", "scripted", "-e", "far="+target.spec+"/~", "8")
	if got != afterManySessions {
		t.Errorf("got %s, want %s", got, afterManySessions)
	}
}

func TestAWorkerAndItsReviewersKeepTheirCLIs(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("pair.star", `"""Counts the processes that a worker and a reviewer have had."""
def main(ctx):
    pair, births = [ctx.agents.agent.session(), ctx.agents.agent.session()], {}
    for round in range(20):
        births[(round % 2, pair[round % 2].turn("RUN<<cut -d' ' -f1,22 /proc/$PPID/stat>>").text)] = True
        ctx.agents.agent.session().turn("a reviewer that nobody closes")
    return len(births)

flow(main, agents = {"agent": agent()})
`)
	if ended := execute(t, p, 0, "-f", "./pair.star", "-a", "scripted"); ended.Value != 2.0 {
		t.Errorf("the two sessions had %v processes", ended.Value)
	}
}

// The first session is parked, and the second keeps its CLI if the CLI leaves the job running.
const parkedAndResumed = pausing + `
def main(ctx):
    sessions = [ctx.agents.agent.session() for n in range(6)]
    sessions[0].turn("RUN<<true>> SAY<<marmalade>>")
    sessions[1].turn(ctx.task)
    for session in sessions[2:]:
        session.turn("hello")
    pause(ctx)
    return [sessions[0].turn("What was the word?").text, ctx.usage().output_tokens]

flow(main, agents = {"agent": agent()})
`

func TestRealCLIsGoOnAfterParking(t *testing.T) {
	t.Parallel()
	for c, job := range map[*realCLI]string{
		new(realClaude()): "RUN<<sleep 600 >/dev/null 2>&1 &>>",
		new(realCodex(t)): `CALL<<exec_command {"cmd":"sleep 600","yield_time_ms":250}>>`,
	} {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			p, model := c.project(t)
			model.SetScript(rememberWord)
			p.Write("park.star", parkedAndResumed)
			got := countAtPause(t, p, p.Dir, keptIdle+1, "-f", "./park.star", "-a", c.spec, job)
			if want := fmt.Sprintf("[remembered %d]", model.Tokens().Output); got != want {
				t.Errorf("the answer and the output tokens are %s, want %s", got, want)
			}
		})
	}
}

// acpAgent answers every prompt, and announces the capabilities in its first argument.
const acpAgent = `while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
  *'"initialize"'*) result='{"protocolVersion":1,"agentCapabilities":'$1'}';;
  *'"session/prompt"'*) result='{"stopReason":"end_turn"}'
    echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"ok"}}}}';;
  *) result='{"sessionId":"s"}';;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done`

func TestAnAddedCLIIsParkedOnlyIfItCanResume(t *testing.T) {
	t.Parallel()
	for capabilities, want := range map[string]int{`{}`: 6, `{"loadSession":true}`: keptIdle} {
		t.Run(capabilities, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.Write("agent.sh", acpAgent)
			p.Write("park.star", parkedAndResumed)
			writeFile(t, filepath.Join(p.Home, ".hmz", "settings.yaml"), "clis:\n  mine: [sh, agent.sh, '"+capabilities+"']\n")
			if got := countAtPause(t, p, p.Dir, want, "-f", "./park.star", "-a", "mine", "hello"); got != "[ok 0]" {
				t.Errorf("got %s", got)
			}
		})
	}
}
