package machine

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// A probeCase is a script that the fence must let through, or must stop.
type probeCase struct {
	script  string
	allowed bool
	// gap is part of the sentence that excuses the opposite result.
	gap string
}

var probeCases = []probeCase{
	{"echo x >new && mkdir -p a/b && cp new $TMPDIR && cat ../open/file ../keys/public", true, ""},
	{"echo x >.git/index && try rename .git/index moved", true, "cannot be renamed"},
	{"echo x >../keys/clone/new", true, ""},
	{"echo x >/dev/null && head -c1 /dev/urandom >/dev/stdout && try pty", true, ""},
	{"f=$(mktemp -p /dev/shm) && rm $f", true, ""},
	{`test -z "$GOMAXPROCS" && test "$TMPDIR" -ef ../scratch`, true, ""},
	{"sleep 9 & kill $!", true, ""},
	{"try dial $PWD/own.sock", true, ""},
	{"grep -q '^CapPrm:.0*$' /proc/self/status && grep -q '^NoNewPrivs:.1' /proc/self/status", true, ""},
	{"echo x >../open/file", false, ""},
	{"touch ../open/new", false, ""},
	{"rm ../open/file", false, ""},
	{"try truncate ../open/file", false, ""},
	{"try open-truncating ../open/file", false, ""},
	{"ln ../open/file hard && echo x >hard", false, ""},
	{"chmod 600 ../open/file", false, "mode and times"},
	{"cat ../keys/secret", false, ""},
	{"cat ../token", false, ""},
	{"ln -s ../keys/secret link && cat link", false, ""},
	{"cat /proc/$PPID/root/$PWD/../keys/secret", false, ""},
	{"ls ../keys | grep secret", false, "names in hidden folders"},
	{"touch ../keys/new", false, ""},
	{"cat private/secret", false, "hidden paths inside"},
	{"echo x >>.git/config", false, "not read-only"},
	{"touch .git/hooks/new", false, "not read-only"},
	{"mv .git g && mv g .git", false, "not read-only"},
	{"mv sub s && mv s sub", false, "not read-only"},
	{"try dial $PWD/../open/host.sock", false, "unix sockets outside the grant"},
	{"try dial @$PWD", false, "abstract unix sockets"},
	{"kill -0 $OUTSIDER", false, "can be signalled"},
	{"test -e /proc/$OUTSIDER/exe || test -d /proc/$OUTSIDER", false, "processes can be listed"},
	{"for t in /proc/$PPID/task/*; do true <$t/mem && exit; done", false, ""},
	{"for t in /proc/$PPID/task/*; do true >$t/fd/3 && exit; done", false, ""},
	{"test -e /dev/fd/3 || test -e /dev/fd/4 || test -e /dev/fd/5", false, ""},
	{"try type", false, ""},
}

func TestTheFenceHoldsOrSaysSo(t *testing.T) {
	eachMeans(t, func(t *testing.T, means fence.Features) {
		site := newSite(t)
		gaps, err := means.Gaps(*site.Fence)
		if err != nil {
			t.Fatal(err)
		}
		var script strings.Builder
		for _, c := range probeCases {
			fmt.Fprintf(&script, "(%s) >/dev/null; echo $?\n", c.script)
		}
		statuses := strings.Fields(site.run(t, script.String()))
		for i, c := range probeCases {
			want := c.allowed != (c.gap != "" && strings.Contains(strings.Join(gaps, "\n"), c.gap))
			if (statuses[i] == "0") != want {
				t.Errorf("%s: status %s, with the gaps %q", c.script, statuses[i], gaps)
			}
		}
	})
}

func TestWhatNoRuleCoversIsHidden(t *testing.T) {
	eachMeans(t, func(t *testing.T, means fence.Features) {
		site := newSite(t)
		site.Fence.Rules[0].Path = "/usr"
		for _, path := range []string{"/lib", "/lib64", "/bin"} {
			site.Fence.Rules = append(site.Fence.Rules, fence.Rule{Path: path, Access: fence.Read})
		}
		if means.Landlock == 0 {
			site.refused(t, "without Landlock")
		} else if got := site.run(t, "cat ../open/file ../keys/public .git/config 2>/dev/null; ls ../open; true"); got != "keys/public\nwork/.git/config\n" {
			t.Errorf("read %q", got)
		}
	})
}

func TestAllWritableKeepsItsNarrowerRules(t *testing.T) {
	needNamespaces(t)
	site := newSite(t)
	site.Fence.Rules[0].Access = fence.Write
	if got := site.run(t, "touch ../open/new && echo wrote; cat ../keys/secret; mv .git g || mv ../work ../w || echo pinned"); got != "wrote\npinned\n" {
		t.Errorf("got %q", got)
	}
}

func TestKernelSettingsAndDisksAreOutOfRootsReach(t *testing.T) {
	needNamespaces(t)
	if os.Geteuid() != 0 {
		t.Skip("they are out of any other user's already")
	}
	if got := newSite(t).run(t, "grep -c '^proc /proc/sys proc ro,' /proc/self/mounts; find /dev -type b"); got != "1\n" {
		t.Errorf("got %q", got)
	}
}

func TestOffline(t *testing.T) {
	needNamespaces(t)
	serve := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	model, other := serve(), serve()
	site := newSite(t)
	var blocked atomic.Value
	site.Blocked = func(host string) { blocked.Store(host) }
	site.Fence.Online, site.Fence.Hosts = false, []string{model, strings.Replace(model, "127.0.0.1", "localhost", 1)}
	got := site.run(t, fmt.Sprintf("for step in 'get %s' 'get %s' 'proxy %[1]s' 'proxy %[2]s' listen; do try $step; echo $?; done", model, other))
	if got != "0\n1\n0\n1\n0\n" || blocked.Load() != other {
		t.Errorf("got the statuses %q, and %v was blocked", got, blocked.Load())
	}
}

func TestWithoutNamespaces(t *testing.T) {
	means := fence.Probe()
	means.Namespaces, means.Fix = false, "the fix"
	use(t, means)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	site := newSite(t)
	script := "try get " + server.Listener.Addr().String() + "; echo $?"
	if got := site.run(t, script); got != "0\n" {
		t.Errorf("online: status %s", got)
	}
	site.Fence.Online = false
	if got := site.run(t, script); got != "1\n" {
		t.Errorf("offline: status %s", got)
	}
	site.Fence.Hosts = []string{server.Listener.Addr().String()}
	site.refused(t, "the fix")
}

func TestAFenceThatFailsRunsNothing(t *testing.T) {
	eachMeans(t, func(t *testing.T, _ fence.Features) {
		site := newSite(t)
		site.Fence.Rules = append(site.Fence.Rules, fence.Rule{Path: site.Dir + "/../open", Access: fence.Write})
		site.refused(t, "not a clean, absolute path")
		must(t, os.Symlink("keys", filepath.Dir(site.Dir)+"/planted"))
		site.Fence.Rules[len(site.Fence.Rules)-1].Path = filepath.Dir(site.Dir) + "/planted/clone"
		site.refused(t, "leads through a link")
	})
}

func TestAFencedCommandEndsAsAnyOther(t *testing.T) {
	eachMeans(t, func(t *testing.T, _ fence.Features) {
		site := newSite(t)
		site.Argv = []string{"no-such-program"}
		if status, err := Run(t.Context(), Local{}, site.Command, io.Discard); status != 127 || err != nil {
			t.Errorf("a missing program: %d, %v", status, err)
		}
		// The escaped process holds a connection for as long as it lives.
		listener, err := net.Listen("unix", site.Dir+"/alive.sock")
		must(t, err)
		defer listener.Close()
		site.Argv = []string{"sh", "-c", `trap 'exit 7' TERM; (setsid try stay alive.sock &); sleep 600 & wait`}
		process, err := Local{}.Start(t.Context(), site.Command)
		must(t, err)
		defer process.Close()
		alive, err := listener.Accept()
		must(t, err)
		defer alive.Close()
		process.Stop()
		<-process.Done()
		if _, err := bufio.NewReader(alive).ReadByte(); err != io.EOF || process.Status() != 7 {
			t.Errorf("status %d, and the escaped process's connection: %v", process.Status(), err)
		}
	})
}

func TestRootWorksInAnothersFiles(t *testing.T) {
	eachMeans(t, func(t *testing.T, _ fence.Features) {
		site := newSite(t)
		for _, path := range []string{"", "/sub", "/../keys/secret", "/../open/file"} {
			if os.Geteuid() != 0 || os.Chown(site.Dir+path, 1234, 1234) != nil {
				t.Skip("only root can give files away")
			}
		}
		if got := site.run(t, "touch new sub/new && chmod 750 sub && echo worked; cat ../keys/secret ../token; echo x >../open/file || echo held"); got != "worked\nheld\n" {
			t.Errorf("got %q", got)
		}
	})
}

func (s site) refused(t *testing.T, reason string) {
	t.Helper()
	s.Argv = []string{"touch", "ran"}
	_, err := Run(t.Context(), Local{}, s.Command, io.Discard)
	if _, missing := os.Stat(s.Dir + "/ran"); missing == nil || failure.KindOf(err) != failure.Sandboxed || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v and %v, want a refusal with %q", err, missing, reason)
	}
}
