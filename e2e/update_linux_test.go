package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"hmz.local/e2e/internal/rig"
	"hmz.local/sdk/plugin/sandbox"
)

// stamped returns hmz as if the linker had given it a version, which would take seconds.
// The text goes where the build's id was, and the variable is pointed at it.
func stamped(t *testing.T, version string) []byte {
	program, err := os.ReadFile(filepath.Join(rig.Bin(), "hmz"))
	must(t, err)
	file, err := elf.NewFile(bytes.NewReader(program))
	must(t, err)
	symbols, err := file.Symbols()
	must(t, err)
	const noteHeader = 16
	for _, symbol := range symbols {
		if symbol.Name == "hmz.local/core/internal/config/version.value" {
			note, data := file.Section(".note.go.buildid"), file.Sections[symbol.Section]
			copy(program[note.Offset+noteHeader:], version)
			_, err = binary.Encode(program[data.Offset+symbol.Value-data.Addr:], file.ByteOrder, []uint64{note.Addr + noteHeader, uint64(len(version))})
			must(t, err)
			return program
		}
	}
	t.Fatal("hmz has no symbol for its version")
	return nil
}

// layOut puts a release of hmz and the scripted adapter in prefix/bin. Each release's adapter has its own checksum.
func layOut(t *testing.T, prefix, version string) (bin string) {
	bin = filepath.Join(prefix, "bin")
	adapter, err := os.ReadFile(filepath.Join(rig.Bin(), "hmz-plugin-scripted"))
	must(t, err)
	must(t, os.MkdirAll(bin, 0o755))
	for name, program := range map[string][]byte{"hmz": stamped(t, version), "hmz-plugin-scripted": append(adapter, version...)} {
		writeProgram(t, filepath.Join(bin, name), program)
	}
	return bin
}

// writeProgram keeps forks away meanwhile: one would inherit the open file, and it could then not be started.
func writeProgram(t *testing.T, path string, program []byte) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, program, 0o755))
}

// The turn and the command that are under way during the update, and the adapter's first start after it.
const acrossAnUpdate = `
def main(ctx):
    wait = "touch %s; until [ -e updated ]; do sleep 0.05; done; " + ctx.task + " --version"
    during = parallel([
        lambda: ctx.agents.early.turn("RUN<<" + wait % "in-turn" + ">>").text,
        lambda: ctx.workspace.exec(wait % "in-command", check = True).stdout,
    ])
    return during + [ctx.agents.early.turn("RUN<<echo turn after>>").text, ctx.workspace.exec("echo command after").stdout]

flow(main, agents = {"early": agent()})
`

func TestAnUpdateLeavesLiveRunsUnharmed(t *testing.T) {
	t.Parallel()
	d, site := newDeck(t), sandbox.TempDir(t)
	bin := layOut(t, filepath.Join(d.Home, ".local"), "1.0.0")
	layOut(t, filepath.Join(site, "top"), "1.1.0")
	packed := d.Wait(d.Exec("sh", "-c", `cd "$0" && tar -cf - top | gzip -1 >hmz.tar.gz`, site))
	archive, err := os.ReadFile(filepath.Join(site, "hmz.tar.gz"))
	if err != nil || packed.Code != 0 {
		t.Fatal(err, packed)
	}
	cut := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/feed.json" {
			_, _ = fmt.Fprintf(w, `{"version":"1.1.0","archives":{"linux-%s":{"url":"hmz.tar.gz","sha256":"%x"}}}`, runtime.GOARCH, sha256.Sum256(archive))
			return
		}
		_, _ = w.Write(archive[:len(archive)/2])
		select {
		case <-cut:
			_, _ = w.Write(archive[len(archive)/2:])
		default: // the first download hangs half way
			close(cut)
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	d.Setenv("HUMANIZE_RELEASES", server.URL+"/feed.json")
	d.hmz(1, `built from source, as version "dev"; in its checkout run `+"`git pull && make install PREFIX=", "update")
	d.Setenv("PATH", bin+":/usr/bin:/bin")
	self := filepath.Join(bin, "hmz")
	hmz := func(words string, args ...string) string {
		t.Helper()
		got := d.Wait(d.Exec(self, args...))
		if got.Code != 0 || !strings.Contains(got.Stdout+got.Stderr, words) {
			t.Fatalf("hmz %q: want %q, got %+v", args, words, got)
		}
		return strings.TrimSpace(got.Stdout)
	}

	web := d.Exec(self, "web", "--no-open")
	told, err := web.StderrPipe()
	must(t, err)
	d.start(web)
	if line, _ := bufio.NewReader(told).ReadString('\n'); !strings.Contains(line, "hmz 1.1.0 is out") {
		t.Errorf("hmz web said %q", line)
	}

	hmz("", "plugin", "pin", "scripted")
	d.Write(".hmz/flows/across.star", acrossAnUpdate)
	d.flow("late", `ctx.workspace.exec("touch in-late; until [ -e updated ]; do sleep 0.05; done")`, `return ctx.agents.worker.turn("SAY<<first turn>>").text`)
	across := hmz("", "exec", "--detach", "-f", "across", "-a", "scripted", self)
	late := hmz("", "exec", "--detach", "-f", "late", "-a", "scripted")
	for _, name := range []string{"in-turn", "in-command", "in-late"} {
		waitUntil(t, "there is "+name, func() bool { _, err := os.Stat(filepath.Join(d.Dir, name)); return err == nil })
	}

	killed := d.Exec(self, "update")
	must(t, killed.Start())
	<-cut
	must(t, killed.Process.Kill())
	_ = killed.Wait()
	hmz("hmz 1.0.0", "--version")
	hmz("live runs (2) go on", "update")
	hmz("hmz 1.1.0 is up to date", "update")
	if left, _ := os.ReadDir(bin); len(left) != 2 {
		t.Errorf("it left %v", left)
	}

	d.Write("updated", "")
	d.wantValue(late, "first turn")
	if got := strings.Join(strings.Fields(d.value(across)), " "); got != "[hmz 1.1.0 hmz 1.1.0 turn after command after ]" {
		t.Errorf("the flow returned %q", got)
	}
}
