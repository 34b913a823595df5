package e2e

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

var heavyLimits = flag.Bool("heavy", false, "have TestLimits also try the limits that take gigabytes or minutes")

const mebibyte = 1 << 20

// A limit is one of those in the table of docs/reference/limits.md.
type limit struct {
	name   string
	value  int
	memory int  // the MiB that each process may have
	heavy  bool // only with -heavy
	// try readies input of size n, and returns hmz's arguments.
	try func(t *testing.T, p *rig.Project, n int) []string
	// At the value hmz succeeds, and prints works.
	works string
	// Past it hmz exits with code, and prints refusal: the limit and the next step.
	code    int
	refusal string
}

func TestLimits(t *testing.T) {
	t.Parallel()
	for _, l := range slices.Concat(fileLimits(), runLimits()) {
		t.Run(l.name, func(t *testing.T) {
			if l.heavy && !*heavyLimits {
				t.Skip("runs only with -heavy")
			}
			t.Run("at", func(t *testing.T) { l.check(t, l.value, 0, l.works) })
			t.Run("past", func(t *testing.T) { l.check(t, l.value+1, l.code, l.refusal) })
		})
	}
}

// check has the kernel cap each process's memory and processor time, which a busy machine does not stretch.
func (l limit) check(t *testing.T, n, code int, pattern string) {
	p, seconds := newProject(t), 20
	if l.heavy {
		seconds = 120
	}
	capped := fmt.Sprintf(`ulimit -d %d && ulimit -t %d && exec hmz "$@"`, l.memory<<10, seconds)
	cmd := p.Exec("sh", append([]string{"-c", capped, "sh"}, l.try(t, p, n)...)...)
	got := p.Wait(cmd)
	output := endsOf(got.Stdout) + endsOf(got.Stderr)
	if got.Code != code || !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("exit code %d, want %d and %s\n%s", got.Code, code, pattern, output)
	}
	t.Logf("%.2f s of processor time", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
}

func endsOf(output string) string {
	const kept = 2000
	if len(output) <= 2*kept {
		return output
	}
	return output[:kept] + "…" + output[len(output)-kept:]
}

// running writes a flow whose function has these lines, and returns the arguments that run it.
// In the lines, N is n.
func running(lines ...string) func(*testing.T, *rig.Project, int) []string {
	return func(_ *testing.T, p *rig.Project, n int) []string {
		p.Write(".hmz/flows/f.star", fmt.Sprintf("N = %d\ndef main(ctx):\n  %s\nflow(main, task = 'optional', agents = {'a': agent()})\n", n, strings.Join(lines, "\n  ")))
		return []string{"exec", "-f", "f", "-a", "scripted"}
	}
}

// branches nests them, so that no single call shows how many there will be.
func branches(name, work string, heavy bool) limit {
	return limit{
		name: name, value: 4096, memory: 512, heavy: heavy,
		try: running(
			`work = lambda: `+work,
			`groups = parallel([lambda: parallel([work] * 2047), lambda: parallel([work] * (N - 2049))])`,
			`print("branches", 2 + len(groups[0] + groups[1]))`),
		works: `branches 4096`, code: 1, refusal: `more than 4096 branches at once; give each\(\) or parallel\(\) a limit=`,
	}
}

func runLimits() []limit {
	return []limit{
		{
			name: "prompt", value: 16 * mebibyte, memory: 1024,
			// The agent obeys a directive at the very end.
			try:   running(`print(ctx.agents.a.turn("x" * (N - 13) + " SAY<<heard>>").text + "!")`),
			works: `heard!`, code: 1, refusal: `the limit is 16 MiB; write it to a file`,
		},
		{
			name: "line", value: 256 * mebibyte, memory: 6144, heavy: true,
			try: running(
				`size = N - len('{"type":"done","text":"","tokens":100}')`,
				`print("whole:", len(ctx.agents.a.turn("BIG<<%d>>" % size).text) == size)`),
			works: `whole: True`, code: 1, refusal: `a line of more than 256 MiB; have the agent put`,
		},
		{
			name: "call depth", value: 64, memory: 256,
			try: running(
				`depth = int(ctx.task or "0")`,
				`return call("f", str(depth + 1), agents = {"a": ctx.agents.a}) if depth < N else print("depth", depth)`),
			works: `depth 64`, code: 1, refusal: `more than 64 deep; is a recursion missing its end`,
		},
		branches("branches", "None", false),
		branches("sleeping branches", "sleep(1)", true), // each is synced to the journal
		{
			// Steps are counted by the thousand. A round takes six, and the rest of the function under 1,000.
			name: "steps", value: 100_000_000 / 1000, memory: 256,
			try:   running(`for _ in range((N - 1) * 1000 // 6): pass`, `print("counted")`),
			works: `counted`, code: 1, refusal: `took 100000000 steps without .*; is a loop missing its end`,
		},
		{
			name: "flow memory", value: 15, memory: 6144, heavy: true,
			// Fifteen of these fit, however much else is thrown away. Past that the flow never stops by itself.
			try: running(
				`held = ["x" * (256 << 20) for _ in range(15 if N == 15 else 1000)]`,
				`for _ in range(20): "y" * (64 << 20)`,
				`print("held", len(held))`),
			works: `held 15`, code: 1, refusal: `holds more than 4096 MiB; keep large data in files`,
		},
		{
			name: "output", value: 16 * mebibyte, memory: 1024,
			try: running(
				`got = ctx.workspace.exec("printf first; yes | head -c %d; printf last" % (N - 9)).stdout`,
				`print(got[:5], got[-4:], repr(got[8 << 20:-(8 << 20)]), len(got))`),
			works: `first last "" 16777216`, refusal: `first last "\\n\[hmz: 1 bytes cut\]\\n"`,
		},
	}
}
