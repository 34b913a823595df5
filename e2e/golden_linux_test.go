package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hmz.local/sdk/plugin/sandbox"
)

var updateGolden = flag.Bool("update", false, "have TestGoldenJSON write testdata/golden")

const goldenSettings = `
accounts: {scripted: {work: {env: {PLAIN: a}}}}
fallbacks: [{spec: scripted@work, to: [scripted/b:high], tries: 2, policy: linear, timeout: 10m}]
runtimes:
  ssh:
    box: {host: 127.0.0.1, user: u, port: 2, identity_file: /k, proxy_jump: j, options: {A: b}, workdir: /w, env: {A: b}, affinity: [self], fallback: ["docker:one"]}
  docker:
    one: {endpoint: "unix:///none", image: i, runtime: r, run_args: [-t], name_prefix: p, cpus: 1.5, memory: 1G, gpus: ["0"], max_containers: 2, exec_user: u}
  swarm:
    many: {image: i, max_tasks: 3, gpu_resource: g, constraints: [a==b], nodes: {n: box}}
  slurm:
    queue: {partition: p, account: a, qos: q, time: "10", constraint: c, max_jobs: 4, max_wait: 10m, via: tcp}
  apple-container:
    mac: {image: i, cpus: 2}
`

const goldenFlow = `
"""Shows every kind of event."""

def main(ctx):
    print("printed")
    ctx.agents.worker.turn("RUN<<echo more >file>> DELEGATE<<SAY[[hello]]>> SAY<<said>>")
    ctx.workspace.exec("exit 3")
    ctx.trusted("ok")
    call("inner", agents = {"worker": ctx.agents.worker})
    phase("named")
    work("item", ctx.agents.worker.turn, "RUN<<echo more >file>>")
    work("books", ctx.workspace.exec, "true", housekeeping = True)
    status("chosen", state = "done", of = "item")
    winner("item")
    return {"a": [1]}

flow(
    main,
    agents = {"worker": agent(), "critic": agent(local = "read", optional = True, needs = ["fork"])},
    envs = {"lab": env(memory = "2M", optional = True)},
    params = {"tries": param.int(3, min = 1, max = 9, help = "how often"), "way": param.choice("a", ["a", "b"])},
    trusted = {"ok": ["true"]},
)
`

// The pages, and people's scripts, read these keys. A change to a golden file may add
// lines, and remove none.
func TestGoldenJSON(t *testing.T) {
	t.Parallel()
	sandbox.Program(t, "claude") // the web suggests it for a role
	d := newDeck(t)
	d.writeHome(".hmz/settings.yaml", goldenSettings)
	d.Write(".hmz/flows/golden.star", goldenFlow)
	d.flow("inner", `result = attempt(lambda: ctx.agents.worker.turn("FAIL<<refused>>"))`)
	d.Wait(d.Exec("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm first"))
	public := d.hmz(0, "", "exec", "--json", "-f", "golden", "-a", "scripted", "--allow", "ok")
	shown := newestEpic(t, d.Project)
	run, dir := "runs/"+shown["name"].(string), shown["dir"].(string)

	records := outline{}
	records.addLines(t, "exec --json", "kind", public)
	for file, kind := range map[string]string{"events.jsonl": "kind", "epic.jsonl": "event", "steps.jsonl": "op"} {
		records.addLines(t, file, kind, string(released(t, dir, file)))
	}
	records.add("epic show --json", shown, typeOf)
	records.compare(t, "records.txt")

	p := openPortal(d, "--no-open")
	get := func(route string) any {
		status, text := p.send(http.MethodGet, p.origin+"/api/"+route, "")
		if status != http.StatusOK {
			t.Fatalf("%s: %d %s", route, status, text)
		}
		return decode[any](t, strings.ReplaceAll(text, d.Dir, "PROJECT"))
	}
	web := outline{}
	for _, route := range []string{"runs", "held", "usage", "flows", "accounts", "settings", "backends"} {
		web.add(route, get(route), typeOf)
	}
	for _, route := range []string{"", "/board", "/events", "/events/0", "/changes", "/diffs", "/diffs/1"} {
		web.add("runs/NAME"+route, get(run+route), typeOf)
	}
	for _, route := range []string{"runtimes", "fallbacks", "flow?name=golden"} {
		answer := get(route).(object)
		for _, role := range listOf(answer["roles"]) {
			delete(role.(object), "unfit") // it depends on the CLIs that are installed
		}
		web.add(route, answer, func(value any) string { return fmt.Sprintf("%#v", value) })
	}
	web.compare(t, "web.txt")
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}

func typeOf(value any) string { return fmt.Sprintf("%T", value) }

// An outline is a set of lines, each with the path to a value in some JSON and a description of it.
type outline map[string]bool

func (o outline) add(path string, value any, describe func(any) string) {
	switch value := value.(type) {
	case object:
		for key, item := range value {
			o.add(path+" ."+key, item, describe)
		}
	case []any:
		o[path+" is a list"] = true
		for _, item := range value {
			o.add(path+" []", item, describe)
		}
	default:
		o[path+" = "+describe(value)] = true
	}
}

// addLines adds JSON lines, grouped by the value of one key.
func (o outline) addLines(t *testing.T, name, key, lines string) {
	for line := range strings.Lines(lines) {
		record := decode[object](t, line)
		o.add(fmt.Sprint(name, " ", record[key]), record, typeOf)
	}
}

func (o outline) compare(t *testing.T, name string) {
	t.Helper()
	const folder = "testdata/golden"
	got := slices.Sorted(maps.Keys(o))
	if *updateGolden {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(strings.Join(got, "\n")+"\n"), 0o644))
	}
	want := strings.Split(strings.TrimSpace(string(released(t, folder, name))), "\n")
	for _, line := range want {
		if !o[line] {
			t.Errorf("%s: lost %s", name, line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("%s: new, and -update pins it: %s", name, line)
		}
	}
}
