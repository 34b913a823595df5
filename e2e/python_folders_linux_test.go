package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hmz.local/e2e/internal/rig"
)

func TestARunThatDestroysTheRepositorySaysHowToGetItBack(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Write("work.txt", "mine\n")
	p.Write("wreck.star", `flow(lambda ctx: ctx.workspace.exec("rm -rf work.txt .git; exit 1", check = True))`)
	shell := func(line string) rig.Result { return p.Wait(p.Exec("sh", "-ec", line)) }
	shell("git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm precious")
	ran := p.Run("exec", "-f", "./wreck.star")
	_, command, told := strings.Cut(ran.Stderr, "from before the run: ")
	if ran.Code != 1 || !told {
		t.Fatalf("exit code %d\n%s", ran.Code, ran.Stderr)
	}
	command, _, _ = strings.Cut(command, "\n")
	if after := shell(command + "; git fsck; git log --oneline; cat work.txt"); !strings.Contains(after.Stdout, "precious\nmine") {
		t.Errorf("after %s:\n%s%s", command, after.Stdout, after.Stderr)
	}
}

const acrossFlow = `from pathlib import Path
from hmz.flows import *
class Reader(Agent):
    _permission = Permission("read-only")
class Agents(AgentCollection):
    writer: Agent
    reader: Reader
class Workspace(LocalEnv, BashEnvMixin, FilesEnvMixin, ScratchDirEnvMixin):
    pass
class Envs(EnvCollection):
    workspace: Workspace
@flow(agents=Agents, envs=Envs, params=FlowParams)
async def across(task, *, agents, envs, params, ctx):
    here, own = envs["workspace"], Path(__file__).parent
    scratch = await here.derive_scratch("shared")
    lane = await scratch.derive_subdir(subdir="lane")
    top = scratch.workdir
    _, seen, _ = await here.exec(f"cat {own}/tool.txt {own}/keys.env; touch {own}/new {top}/command")
    assert seen == "a tool", seen
    await here.write(str(top / "written"), b"x")
    for role, name, env in ("writer", "agent", here), ("writer", "laned", lane), ("reader", "denied", here):
        said = await agents[role].run(f"RUN<<ls {top}; touch {top}/{name}; cat {own}/tool.txt>>", session=await agents[role].spawn(env=env))
        assert "command" in said and "a tool" not in said, said
    _, seen, _ = await scratch.exec("ls")
    assert seen.split() == ["agent", "command", "lane", "laned", "written"] and not (own / "new").exists(), seen
    await here.destroy_scratch("shared")
    assert (await here.exec(f"test -e {top}"))[0] == 1
`

func TestPythonFlowReachesItsOwnFolderAndItsScratchFolders(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	own := filepath.Join(p.Home, ".hmz", "flows", "across")
	must(t, os.MkdirAll(own, 0o700))
	for name, text := range map[string]string{"__init__.py": acrossFlow, "tool.txt": "a tool", "keys.env": "COLOUR=green\n"} {
		must(t, os.WriteFile(filepath.Join(own, name), []byte(text), 0o600))
	}
	passes(t, p, "exec", "-f", "across", "-a", "scripted", "-b", "output_tokens=9999", "--env-file", filepath.Join(own, "keys.env"))

	for i, only := range []string{"salvage,flowhomes", "flowhomes"} {
		passes(t, p, "gc", "--remove", "--older-than", "0h", "--only", only)
		left := 1 - i
		if homes, _ := filepath.Glob(filepath.Join(p.Home, ".hmz", "flowhomes", "across-*")); len(homes) != left {
			t.Errorf("gc has left %q, and should have left %d", homes, left)
		}
	}
}

func TestDoctorSaysWhenNoPythonFits(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	withPython(t, p)
	if report := p.Run("doctor").Stdout; !strings.Contains(report, ", for Python") {
		t.Errorf("with a Python:\n%s", report)
	}
	p.Setenv("HUMANIZE_PYTHON", "/bin/false")
	if report := p.Run("doctor").Stdout; strings.Contains(report, ", for Python") || !strings.Contains(report, "HUMANIZE_PYTHON") {
		t.Errorf("with no Python:\n%s", report)
	}
}
