package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
)

func TestARunThatLosesItsAdapterIsReported(t *testing.T) {
	t.Parallel()
	d, reports := newDeck(t), make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reports <- string(body)
		<-t.Context().Done() // no run may wait for this
	}))
	t.Cleanup(server.Close)
	d.writeHome(".hmz/settings.yaml", "sentry_dsn: "+strings.Replace(server.URL, "//", "//key@", 1)+"/1\n")
	d.flow("canary-flow", `ctx.agents.worker.turn("SAY<<canary-said>> RUN<<echo x >" + ctx.task + ">> HANG<<600>>")`)
	loseAdapter := func(task string) {
		hmz := d.Command("exec", "-f", "canary-flow", "-a", "scripted", task)
		must(t, hmz.Start())
		d.fileHas(d.Dir+"/"+task, "x")
		for _, child := range family(hmz.Process.Pid) {
			if strings.HasSuffix(child.args, "hmz-plugin-scripted") && child.parent == hmz.Process.Pid {
				must(t, syscall.Kill(child.pid, syscall.SIGKILL))
			}
		}
		if _ = hmz.Wait(); hmz.ProcessState.ExitCode() != 1 {
			t.Fatalf("it ended with %v", hmz.ProcessState)
		}
	}
	loseAdapter("canary-unasked")
	d.hmz(0, "No reports are sent", "doctor", "--report")

	web := openPortal(d, "--no-open")
	web.call("settings/reports", `{}`, http.StatusBadRequest, "give enabled")
	web.call("settings/reports", `{"enabled":true}`, http.StatusOK, "Saved")
	web.call("settings", "", http.StatusOK, "Reports are sent to 127.0.0.1")
	if len(reports) > 0 {
		t.Fatalf("before any consent it sent %s", <-reports)
	}
	loseAdapter("canary-agreed")
	waitUntil(t, "a report comes", func() bool { return len(reports) > 0 })
	if got := <-reports; !strings.Contains(got, `"value":"adapter"`) || !strings.Contains(got, `"adapter.scripted"`) ||
		strings.Contains(got, "canary") || strings.Contains(got, d.Home) || strings.Contains(got, d.Dir) {
		t.Errorf("it sent %s", got)
	}
}
