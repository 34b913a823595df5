package environment_test

import (
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/internal/envtest"
	"hmz.local/sdk/plugin/failure"
)

func TestExec(t *testing.T) {
	e := envtest.Fresh(t)
	if got := envtest.Sh(t, e, `[[ -d $PWD ]] && echo "$WHO $#"`); got != "flow 0\n" {
		t.Errorf("got %q", got)
	}
	if got := envtest.Sh(t, e, "head -c 20000000 /dev/zero; echo end"); !strings.Contains(got, "[hmz: 3222788 bytes cut]") || !strings.HasSuffix(got, "end\n") {
		t.Errorf("a long output was kept as %d bytes", len(got))
	}
	if _, err := e.Exec(t.Context(), environment.Command{Argv: environment.Script("sleep 600"), Timeout: time.Millisecond}); failure.KindOf(err) != failure.Timeout {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestFilesRoundTrip(t *testing.T) {
	e := envtest.Fresh(t)
	if err := e.Write("a/b/../c.bin", "\xff\r\n"); err != nil {
		t.Fatal(err)
	}
	if got, err := e.Read(e.Dir + "/a/c.bin"); err != nil || got != "\xff\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriteFollowsALinkUnderALink(t *testing.T) {
	e := envtest.Fresh(t)
	envtest.Sh(t, e, "mkdir -p real/deep; ln -s real/deep d; ln -s ../target real/deep/l; echo other > target")
	if err := e.Write("d/l", "new\n"); err != nil {
		t.Fatal(err)
	}
	if got := envtest.Sh(t, e, "cat real/target target"); got != "new\nother\n" {
		t.Errorf("got %q", got)
	}
}

func TestFilesStayInside(t *testing.T) {
	e, outside := envtest.Fresh(t), envtest.Fresh(t)
	envtest.Sh(t, outside, "echo kept > secret")
	envtest.Sh(t, e, "ln -s "+outside.Dir+" out; ln -s "+outside.Dir+"/secret abs; ln -s ../$(basename "+outside.Dir+")/secret rel")
	for _, path := range []string{"../x", outside.Dir + "/secret", "out/secret", "abs", "rel"} {
		if _, err := e.Read(path); failure.KindOf(err) != failure.Denied {
			t.Errorf("read %s: got %v", path, err)
		}
		if err := e.Write(path, "changed"); failure.KindOf(err) != failure.Denied {
			t.Errorf("write %s: got %v", path, err)
		}
	}
	if got := envtest.Sh(t, outside, "cat *"); got != "kept\n" {
		t.Errorf("outside holds %q", got)
	}
}

func TestUnreadableFiles(t *testing.T) {
	e := envtest.Fresh(t)
	envtest.Sh(t, e, "mkfifo pipe; mkdir dir; head -c 16777217 /dev/zero > big")
	for path, want := range map[string]failure.Kind{"none": failure.NotFound, "pipe": failure.Failed, "dir": failure.Failed, "big": failure.Limit} {
		if _, err := e.Read(path); failure.KindOf(err) != want || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestSubdirStaysInside(t *testing.T) {
	e := envtest.Repo(t, "ln -s ~ out")
	sub, err := e.Subdir("a/b")
	envtest.Check(t, err)
	envtest.Expect(t, sub, "pwd", e.Dir+"/a/b\n")
	for _, name := range []string{"..", "/tmp", "out", "out/x"} {
		_, err := e.Subdir(name)
		envtest.Refused(t, err, failure.Denied, name)
	}
}
