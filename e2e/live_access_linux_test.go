package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAnAgentCannotSeeItsRunsSocket(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	look := "RUN<<ls " + d.machine("") + " 2>&1 | grep -c '^run-'>>"
	d.wantValue(d.detach("once", "--no-fence", look), "1")
	d.wantValue(d.detach("once", look), "0")
}

func TestTheSocketAloneDirectsNothing(t *testing.T) {
	t.Parallel()
	d := newDeck(t)
	epic := d.detach("ask")
	d.asks(epic)
	for _, op := range []string{"answer", "watch"} {
		conn, err := net.Dial("unix", d.machine("run-"+epic+".sock"))
		must(t, err)
		fmt.Fprintf(conn, `{"protocol": 1, "op": %q, "text": "red"}`, op)
		if reply, _ := bufio.NewReader(conn).ReadString('\n'); reply != "" {
			t.Errorf("%s with no ticket got %s", op, reply)
		}
		conn.Close()
	}
	d.hmz(0, "", "epic", "answer", "blue")
	d.wantValue(epic, "blue")
}

func TestAnotherUserCannotDirectARun(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	d := newDeck(t)
	epic := d.detach("ask")
	d.asks(epic)
	// With every mode out of the way, only the peer's credentials are left.
	d.Wait(d.Exec("chmod", "-R", "a+rX", d.Home, d.Getenv("TMPDIR")))
	must(t, os.Chmod(d.machine("run-"+epic+".sock"), 0o666))
	stranger := d.Command("epic", "answer", "red")
	stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if got := d.Wait(stranger); got.Code != 2 || !strings.Contains(got.Stderr, "another user") {
		t.Errorf("a stranger got %+v", got)
	}
	d.hmz(0, "", "epic", "answer", "blue")
	d.wantValue(epic, "blue")
}
