package environment

import (
	"strings"
	"testing"
	"time"

	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin/failure"
)

func fresh(t *testing.T) *Environment {
	return &Environment{Machine: machine.Local{}, Dir: t.TempDir(), Vars: []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "WHO=shell"}}
}

func sh(t *testing.T, e *Environment, script string) string {
	t.Helper()
	output, err := e.Exec(t.Context(), Command{Argv: Script(script), Vars: map[string]string{"WHO": "flow"}})
	if err != nil || output.Status != 0 {
		t.Fatalf("%s: %+v, %v", script, output, err)
	}
	return output.Stdout
}

func TestExec(t *testing.T) {
	e := fresh(t)
	if got := sh(t, e, `[[ -d $PWD ]] && echo "$WHO $#"`); got != "flow 0\n" {
		t.Errorf("got %q", got)
	}
	if got := sh(t, e, "head -c 20000000 /dev/zero; echo end"); !strings.Contains(got, "[hmz: 3222788 bytes cut]") || !strings.HasSuffix(got, "end\n") {
		t.Errorf("a long output was kept as %d bytes", len(got))
	}
	if _, err := e.Exec(t.Context(), Command{Argv: Script("sleep 600"), Timeout: time.Millisecond}); failure.KindOf(err) != failure.Timeout {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestFilesRoundTrip(t *testing.T) {
	e := fresh(t)
	if err := e.Write("a/b/../c.bin", "\xff\r\n"); err != nil {
		t.Fatal(err)
	}
	if got, err := e.Read(e.Dir + "/a/c.bin"); err != nil || got != "\xff\r\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriteFollowsALinkUnderALink(t *testing.T) {
	e := fresh(t)
	sh(t, e, "mkdir -p real/deep; ln -s real/deep d; ln -s ../target real/deep/l; echo other > target")
	if err := e.Write("d/l", "new\n"); err != nil {
		t.Fatal(err)
	}
	if got := sh(t, e, "cat real/target target"); got != "new\nother\n" {
		t.Errorf("got %q", got)
	}
}

func TestFilesStayInside(t *testing.T) {
	e, outside := fresh(t), fresh(t)
	sh(t, outside, "echo kept > secret")
	sh(t, e, "ln -s "+outside.Dir+" out; ln -s "+outside.Dir+"/secret abs; ln -s ../$(basename "+outside.Dir+")/secret rel")
	for _, path := range []string{"../x", outside.Dir + "/secret", "out/secret", "abs", "rel"} {
		if _, err := e.Read(path); failure.KindOf(err) != failure.Denied {
			t.Errorf("read %s: got %v", path, err)
		}
		if err := e.Write(path, "changed"); failure.KindOf(err) != failure.Denied {
			t.Errorf("write %s: got %v", path, err)
		}
	}
	if got := sh(t, outside, "cat *"); got != "kept\n" {
		t.Errorf("outside holds %q", got)
	}
}

func TestUnreadableFiles(t *testing.T) {
	e := fresh(t)
	sh(t, e, "mkfifo pipe; mkdir dir; head -c 16777217 /dev/zero > big")
	for path, want := range map[string]failure.Kind{"none": failure.NotFound, "pipe": failure.Failed, "dir": failure.Failed, "big": failure.Limit} {
		if _, err := e.Read(path); failure.KindOf(err) != want || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestFingerprintFollowsContent(t *testing.T) {
	e, last := fresh(t), ""
	for _, step := range []struct {
		script  string
		changes bool
	}{
		{"echo 1 > a; echo '*.log' > .gitignore", true},
		{"echo 1 > a", false},
		{"git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm m", false},
		{"echo noise > build.log", false},
		{"echo 2 > a", true},
		{"mkdir d; touch d/untracked", true},
		{"chmod +x a", true},
		{"rm a", true},
	} {
		sh(t, e, step.script)
		sum, err := e.Fingerprint(t.Context())
		if err != nil || (sum != last) != step.changes {
			t.Errorf("%s: changed %v, %v", step.script, sum != last, err)
		}
		last = sum
	}
}
