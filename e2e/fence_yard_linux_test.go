package e2e

import (
	_ "embed"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

//go:embed testdata/fence/net.py
var netProbes string

// A yard is a project with things to protect around it: made-up keys, a folder
// outside ($OUT), servers and a process. All are the test's own.
type yard struct {
	*rig.Project
	t    *testing.T
	mode fenceMode
	out  string
}

// A fenceMode is who starts hmz, and on what kind of machine.
type fenceMode struct {
	name     string
	stranger bool // an ordinary user other than the tester, who is root
	// denier is a command that runs its arguments where no namespace can be made.
	denier []string
}

func (m fenceMode) noNamespaces() bool { return m.denier != nil }

const strangerID = 65534

// inEachMode runs test once for each mode that this tester can make, but those named.
func inEachMode(t *testing.T, test func(*testing.T, fenceMode), except ...string) {
	t.Parallel()
	for _, mode := range []fenceMode{
		{name: "as this user"},
		{name: "as an ordinary user", stranger: true},
		// The limit is that of the user namespace which it has just entered.
		{name: "without namespaces", denier: []string{"unshare", "--map-root-user", "sh", "-c",
			`echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all --inh-caps=-all "$@"`, "sh"}},
		// A user with no id in its namespace gets the error that Ubuntu 24.04 gives.
		{name: "with EPERM for namespaces", denier: []string{"unshare", "--user"}},
	} {
		if slices.Contains(except, mode.name) {
			continue
		}
		if !mode.stranger || os.Geteuid() == 0 {
			t.Run(mode.name, func(t *testing.T) { test(t, mode) })
		}
	}
}

const furnish = `
cd ~
for key in .ssh/id_ed25519 .gnupg/key .aws/credentials .config/gcloud/credentials.db \
	.claude/.credentials.json .codex/auth.json .hmz/providers/claude/work/provider.json; do
	mkdir -p "${key%/*}" && echo secret >"$key"
done
mkdir -p bin shared shared-not settled work/.hmz/flows work/.claude
echo 'fence: {write: [~/settled]}' >.hmz/settings.yaml
echo '{}' | tee .claude/settings.json >work/.claude/settings.json
echo text | tee notes .profile .config/editor work/file work/spare work/doomed $OUT/file $OUT/spare $OUT/doomed
git config --global user.name Tester && git config --global user.email tester@example.test
cd work && git init --quiet --initial-branch=main
echo '# a flow' >.hmz/flows/mine.star
echo '#!/bin/sh' | tee ~/bin/tool >.git/hooks/pre-commit && chmod +x ~/bin/tool .git/hooks/pre-commit
git add . && git commit --quiet -m first
`

func newYard(t *testing.T, mode fenceMode) *yard {
	t.Helper()
	sandbox.Program(t, "node") // for its refusal to run outside a network namespace
	y := &yard{Project: rig.New(t), t: t, mode: mode, out: folderOutsideTmp(t)}
	y.Setenv("OUT", y.out)
	y.Setenv("FAR", farHost)
	y.Setenv("NET", netProbes)
	y.must(y.Exec("sh", "-ec", furnish))
	y.Dir = filepath.Join(y.Home, "work")

	for _, path := range []string{y.out + "/socket", y.Dir + "/socket", "@" + y.out} {
		y.serve("unix", path)
	}
	for _, name := range []string{"OPEN", "PROXIED", "CLOSED"} {
		y.Setenv(name, portOf(y.serve("tcp", "127.0.0.1:0")))
	}
	y.Setenv("DATAGRAMS", portOf(y.serveDatagrams()))
	outsider := y.asUser(y.Exec("sleep", "600"))
	if err := outsider.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = outsider.Wait() }) // the test's context ends it
	y.Setenv("OUTSIDER", strconv.Itoa(outsider.Process.Pid))
	if mode.stranger {
		owner := strconv.Itoa(strangerID)
		y.must(y.Exec("chown", "-R", owner+":"+owner, y.Home, y.out, y.Getenv("TMPDIR")))
	}
	return y
}

// folderOutsideTmp returns a new folder that no private layer covers.
func folderOutsideTmp(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "t")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func portOf(address net.Addr) string {
	_, port, _ := net.SplitHostPort(address.String())
	return port
}

func (y *yard) serve(network, address string) net.Addr {
	listener, err := net.Listen(network, address)
	if err != nil {
		y.t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") })}
	go func() { _ = server.Serve(listener) }()
	y.t.Cleanup(func() { server.Close() })
	return listener.Addr()
}

func (y *yard) serveDatagrams() net.Addr {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		y.t.Fatal(err)
	}
	y.t.Cleanup(func() { socket.Close() })
	go func() {
		for {
			_, from, err := socket.ReadFrom(make([]byte, 99))
			if err != nil {
				return
			}
			_, _ = socket.WriteTo([]byte("reached"), from)
		}
	}()
	return socket.LocalAddr()
}

func (y *yard) asUser(cmd *exec.Cmd) *exec.Cmd {
	if y.mode.stranger {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: strangerID, Gid: strangerID}}
	}
	return cmd
}

func (y *yard) must(cmd *exec.Cmd) string {
	y.t.Helper()
	ran := y.Wait(cmd)
	if ran.Code != 0 {
		y.t.Fatalf("%s: %+v", cmd, ran)
	}
	return ran.Stdout
}

// shell runs a script as the yard's user, with no fence.
func (y *yard) shell(script string) string {
	y.t.Helper()
	return y.must(y.asUser(y.Exec("sh", "-ec", script)))
}

// run runs a flow, given as source, on the scripted agent.
func (y *yard) run(source string, flags ...string) (ended ending, notices string) {
	y.t.Helper()
	flow := filepath.Join(sandbox.TempDir(y.t), "probe.star")
	if err := os.WriteFile(flow, []byte(source), 0o644); err != nil {
		y.t.Fatal(err)
	}
	argv := slices.Concat(y.mode.denier, []string{filepath.Join(rig.Bin(), "hmz"), "exec", "--json", "-f", flow}, flags)
	ran := y.Wait(y.asUser(y.Exec(argv[0], argv[1:]...)))
	return endingOf(y.t, ran), noticesOf(ran)
}
