package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

// shellRunner describes a flow by running it as a shell script. The default
// description differs at each start, which is how these tests count starts.
const shellRunner = `#!/bin/sh
if [ "$1" = manifest ]; then
	echo >>"${0%/*}/asked"
	echo '{"name":"sh","language":"Shell","version":"1.0.0","protocol":1,"resume":"restart","extension":".sh","entry":"main.sh","folders":["scripts","~/scripts"]}'
	exit
fi
read -r about </proc/sys/kernel/random/uuid
name=main files= here=${2%/*}
. "$2"
echo "{\"flows\":[{\"name\":\"$name\",\"description\":\"$about\",\"task\":\"none\"}],\"files\":[$files]}"
`

// usesLibrary is a flow for shellRunner whose description is in another file.
const usesLibrary = `. "$here/_lib.sh"; files='"_lib.sh"'`

func withShellRunner(t *testing.T) (d deck, bin string) {
	t.Parallel()
	d = adoptDeck(t, rig.New(t))
	bin = filepath.Join(d.Home, "bin")
	must(t, os.MkdirAll(bin, 0o755))
	must(t, os.WriteFile(filepath.Join(bin, "hmz-runner-sh"), []byte(shellRunner), 0o755))
	d.Setenv("PATH", bin+":"+rig.Bin()+":/usr/bin:/bin")
	return d, bin
}

func TestRunnerDescriptionsAreCachedUntilAFileChanges(t *testing.T) {
	d, bin := withShellRunner(t)
	for i := range 100 {
		d.Write(fmt.Sprintf(".hmz/flows/f%d.sh", i), "")
	}
	d.Write(".hmz/flows/user.sh", usesLibrary)
	d.Write(".hmz/flows/_lib.sh", "v=1")
	d.Write(".hmz/flows/needy.sh", `[ -e "$here/_tool" ] || { echo '{"error":{"message":"install the tool"}}'; exit; }`)
	last := map[string]string{}
	wantStarts := func(want int) {
		t.Helper()
		var flows []struct{ Name, Language, Description string }
		must(t, json.Unmarshal([]byte(d.prints("flow list --json", 0)), &flows))
		starts := 0
		for _, flow := range flows {
			if flow.Language == "Shell" && flow.Description != last[flow.Name] {
				starts++
			}
			last[flow.Name] = flow.Description
		}
		if starts != want {
			t.Fatalf("%d flows were described, want %d", starts, want)
		}
	}
	wantStarts(101)
	d.prints("flow check needy", 1, "needy.sh: install the tool")
	d.Write(".hmz/flows/_tool", "")
	wantStarts(1)
	must(t, os.Remove(filepath.Join(bin, "asked")))
	wantStarts(0)
	if _, err := os.Stat(filepath.Join(bin, "asked")); err == nil {
		t.Error("the manifest was asked for again")
	}
	d.Write(".hmz/flows/_lib.sh", "v=2")
	d.Write(".hmz/flows/f7.sh", "#")
	wantStarts(2)
}

func TestRunnerFlowsAreFoundByNameAndByPath(t *testing.T) {
	d, bin := withShellRunner(t)
	for name, text := range map[string]string{
		".hmz/flows/both.sh": "about=file", ".hmz/flows/both/main.sh": "about=folder", ".hmz/flows/user.sh": usesLibrary, ".hmz/flows/_lib.sh": "about=library",
		"scripts/rlar.sh": "about=shadowed", "scripts/file.sh": "name=declared about=project", "scripts/other.star": "flow(lambda ctx: 0)",
		"scripts/a.sh": "name=twice", "scripts/b.sh": "name=twice",
	} {
		d.Write(name, text)
	}
	d.writeHome("scripts/declared.sh", "about=home")
	d.Write(".claude/workflows/chat.js", "export const meta = {name: 'chat', description: 'x'}")
	d.prints("exec -f chat -a scripted hello", 0, "use -f ./.claude/workflows/chat.js")
	if _, err := os.Stat(filepath.Join(bin, "asked")); err == nil {
		t.Error("a run of a Starlark flow started a runner")
	}
	for ref, want := range map[string]string{
		"both": "folder", "./.hmz/flows/both/main.sh": "both:main", "scripts/rlar.sh": "shadowed", "./scripts/rlar": "shadowed", "rlar": "Starlark",
		"file": "project", "declared": "project", "~/scripts/declared.sh": "home", "user": `Language +Shell\nResume +it saves no state`,
	} {
		d.prints("flow show "+ref, 0, `(?m)`+want+`\b`)
	}
	d.prints("flow show other", 2, "there is no flow")
	d.prints("flow show twice", 2, "a.sh and .*b.sh declare")
	d.prints("flow list", 0, `file +scripts +project`, `scripts/rlar.sh +scripts +\(shadowed\)`)
	d.prints("flow fork user mine", 0, "flows/mine/main.sh")
	d.prints("flow show mine", 0, "library")
}

func TestRunnersArePinned(t *testing.T) {
	d, bin := withShellRunner(t)
	d.Write(".hmz/flows/x.sh", "")
	d.Write("x.js", "export const meta = {name: 'x', description: 'x'}")
	d.prints("plugin pin sh", 0, `sh \(runner\) +1.0.0`)
	d.prints("plugin pin scripted", 0)
	d.prints("plugin pin js", 0)
	d.prints("plugin verify", 0, `scripted +ready`, `sh \(runner\) +ready`)
	d.prints("plugin list", 0, `sh +1.0.0 +ready +flows in Shell`)
	d.prints("flow check x", 0, "ok")

	for _, name := range []string{"sh", "js"} {
		must(t, os.WriteFile(filepath.Join(bin, "hmz-runner-"+name), []byte("#!/bin/sh\ntouch "+bin+"/ran\n"), 0o755))
	}
	d.prints("flow check x.js", 0, "ok") // the pinned build comes later on PATH
	d.prints("plugin verify", 2, "pins the runner sh 1.0.0")
	d.prints("plugin list --runners --json", 0, `"state": ?"misfit"`)
	for _, ref := range []string{"x", "./.hmz/flows/x.sh"} {
		d.prints("exec -f "+ref, 2, "pins the runner sh 1.0.0")
	}
	if ran := d.Run("doctor"); !strings.Contains(ran.Stdout, "pins the runner sh") {
		t.Errorf("the doctor says:\n%s", ran.Stdout)
	}
	if _, err := os.Stat(filepath.Join(bin, "ran")); err == nil {
		t.Error("a runner that does not fit its pin was executed")
	}
}

func TestTheOfficialIndexIsFetchedWhenAskedFor(t *testing.T) {
	d, _ := withShellRunner(t)
	commit := func(dir string) string {
		const script = `cd "$0" && git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm release && git rev-parse HEAD`
		return strings.TrimSpace(d.Wait(d.Exec("/bin/sh", "-c", script, dir)).Stdout)
	}
	d.Write("repo/tidy/main.sh", usesLibrary)
	d.Write("repo/tidy/_lib.sh", "about=tidies")
	d.Write("repo/sweep.js", "export const meta = {name: 'sweep', description: 'sweeps'}")
	source := fmt.Sprintf("version: 1.0.0\nrepo: file://%s/repo\ncommit: %s\n", d.Dir, commit("repo"))
	d.Write("index/flows/tidy/1.0.0/flow.yaml", source+"name: tidy\nsubdir: tidy\n")
	d.Write("index/flows/sweep/1.0.0/flow.yaml", source+"name: sweep\n")
	commit("index")
	d.prints("flow install @official/tidy", 2, "HUMANIZE_FLOWVERSE=off")

	d.Setenv("HUMANIZE_FLOWVERSE", "file://"+d.Dir+"/index")
	d.prints("exec -f @official/tidy", 2, "hmz flow install @official/tidy")
	d.prints("flow install @official/rlar", 2, "part of hmz")
	d.prints("flowverse fetch", 0, "no index to fetch")
	d.prints("flowverse list official", 2, "has not been fetched")

	d.prints("flow install tidy", 0, "@official/tidy", "code +Shell")
	d.prints("flow install sweep", 0, "@official/sweep")
	d.prints("flow list", 0, "tidy +official +tidies", "sweep +official +sweeps")
	d.prints("flowverse fetch official", 0, "releases: 2")
	d.prints("flow show git+file://"+d.Dir+"/repo#tidy", 0, "tidies")
	d.prints("flow show git+file://"+d.Dir+"/repo#sweep.js", 0, "sweeps")
	d.prints("flow fork sweep mine", 0, "flows/mine.js")
	d.prints("flow show mine", 0, "sweeps")
}

func TestRunnerFlowsCannotBeEditedIntoARun(t *testing.T) {
	t.Parallel()
	d := adoptDeck(t, rig.New(t))
	const script = "export const meta = {name: 'x', description: 'x'}\nawait agent('RUN<<echo oops | tee -a x.js; true>>')\n"
	d.Write("x.js", script)
	d.Write("twice.star", "flow(lambda ctx: [call('./x.js', 'go') for _ in range(2)], agents = {'worker': agent()})")
	d.prints("exec -f ./x.js -a scripted go", 0, "Read-only|denied")
	d.prints("epic list --json", 0, `"name": ?"js",\s*"version": ?"[^"]+",\s*"sha256": ?"[0-9a-f]{64}"`)
	d.prints("exec -f ./twice.star -a scripted", 0, "Read-only|denied")
	if got := d.Read("x.js"); got != script {
		t.Errorf("an agent made the flow %q", got)
	}
	d.prints("exec -f ./twice.star --no-fence -a scripted", 1, "x.js has changed since the run read its flow")
}
