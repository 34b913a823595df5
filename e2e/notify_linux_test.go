package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/testmodel"
)

func TestNotifyHearsOfAQuestionAndTheEnd(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	epic, heard := d.detach("ask", "--notify", "cat >> heard; exit 3"), filepath.Join(d.Dir, "heard")
	d.fileHas(heard, `"question":"q1","options":["red","blue"]`)
	d.shows("the notify command failed (exit status 3)", "epic", "log")
	d.hmz(0, "", "epic", "answer", "1")
	d.fileHas(heard, `"epic":"`+epic+`","how":"done"`)
	d.wantValue(epic, "red")
}

func TestNotifyThatHangsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	d.hmz(0, "done", "exec", "-f", "ask", "-a", "scripted", "--notify", "echo $$ > pid; exec sleep 600")
	d.fileHas(filepath.Join(d.Dir, "pid"), "\n")
	pid, _ := strconv.Atoi(strings.TrimSpace(d.Read("pid")))
	if _, alive := inspect(pid); !alive {
		t.Fatal("hmz outlasted the command")
	}
	must(t, syscall.Kill(pid, syscall.SIGTERM))
}

func TestTheNotifySettingHearsOfALimit(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "scripted@one")
	d := adoptDeck(t, v.Project)
	v.settings("notify: cat >> heard")
	v.model.SetScript(func(testmodel.Request) testmodel.Reply { return limited(3600) })
	d.hmz(0, "", "exec", "--detach", "-f", "once", "-a", "scripted@one", "MODEL<<hi>>")
	d.fileHas(filepath.Join(d.Home, "heard"), `"failure":"throttled"`)
	d.hmz(0, "scripted@one  ", "epic", "show")
	d.hmz(0, `"account": "scripted@one"`, "epic", "show", "--json")
	d.hmz(0, "is stopped", "epic", "stop")
	d.fileHas(filepath.Join(d.Home, "heard"), `"how":"stopped"`)

	d.Write(".hmz/defaults.yaml", "notify: touch planted\n")
	d.hmz(2, "notify", "exec", "-f", "ask", "-a", "scripted")
}

func TestARunKeepsTheMachineAwakeUntilItIsKilled(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	log := filepath.Join(d.Home, "awake")
	must(t, os.WriteFile(filepath.Join(d.Home, "systemd-inhibit"),
		[]byte("#!/bin/sh\necho \"$1\" >> "+log+"\nshift 3\n\"$@\"\necho released >> "+log+"\n"), 0o700))
	d.Setenv("PATH", d.Home+":"+d.Getenv("PATH"))
	d.detach("ask")
	d.fileHas(log, "--what=idle:sleep")
	if text, _ := os.ReadFile(log); strings.Contains(string(text), "released") {
		t.Fatal("released while the run is live")
	}
	must(t, syscall.Kill(d.pids("host")[0], syscall.SIGKILL))
	d.fileHas(log, "released")
}
