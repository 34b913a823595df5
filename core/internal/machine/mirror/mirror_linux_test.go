package mirror

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/machine"
)

func (r *rig) expectPlaceholder(name string) {
	r.Helper()
	if info, err := os.Stat(r.here + "/" + name); err != nil || !sparse(info) {
		r.Fatalf("%s is no placeholder (%v)", name, err)
	}
}

func TestLargeFilesCrossWhenOpened(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"read", "appended", "dir/renamed", "unread"} {
		r.write(r.there, name, large(name))
	}
	r.open()
	before, _ := os.Stat(r.there + "/read")
	r.expectPlaceholder("read")
	r.expect(r.here, "read", large("read"))
	file, err := os.OpenFile(r.here+"/appended", os.O_WRONLY|os.O_APPEND, 0)
	r.must(err)
	_, err = file.WriteString("more")
	r.must(err)
	file.Close()
	r.must(os.Rename(r.here+"/dir", r.here+"/new"))
	r.must(os.Chmod(r.there+"/unread", 0o600))
	if notice := r.sync(); notice != "" {
		t.Error(notice)
	}
	if after, _ := os.Stat(r.there + "/read"); !os.SameFile(before, after) {
		t.Error("a file that was only read was sent back")
	}
	r.expect(r.there, "appended", large("appended")+"more")
	r.expect(r.there, "new/renamed", large("dir/renamed"))
	r.expectPlaceholder("unread")
	r.Close(false)
	r.expectNone(r.here, "unread")
	r.open().expectEqual()
}

func TestUnfilledFileNeverReplacesTheRealOne(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "read", large("read"))
	r.write(r.there, "edited", large("edited"))
	r.open()
	r.far.Stop()
	<-r.far.Done()
	r.expect(r.here, "read", staleText)
	r.expect(r.here, "edited", staleText)
	r.write(r.here, "edited", staleText+"and an edit")
	r.Close(false)
	if notice := r.open().sync(); !strings.Contains(notice, "edited.hmz-conflict-") || strings.Contains(notice, "read") {
		t.Errorf("got %q", notice)
	}
	r.expect(r.there, "read", large("read"))
	r.expect(r.there, "edited", large("edited"))
	r.expectEqual()
}

func TestKilledNearEndLosesNoEditAndSendsNoZeros(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "edited", "old")
	r.write(r.there, "large", large("real"))
	r.config.Near = r.starter(r.home, func(c *machine.Command) {
		c.Argv = append([]string{"/bin/sh", "-c", `echo $$ >pid; exec "$@"`, "sh"}, c.Argv...)
	})
	r.open()
	text, _ := os.ReadFile(r.home + "/pid")
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	r.must(err)
	r.must(syscall.Kill(pid, syscall.SIGKILL))
	<-r.near.Done()
	r.write(r.here, "edited", "new")
	r.must(os.Rename(r.here+"/large", r.here+"/zeros"))
	if _, err := r.Sync(t.Context(), false); err == nil || !r.Broken() {
		t.Fatal("it synced")
	}
	r.Close(true)
	r.open()
	r.expect(r.there, "edited", "new")
	r.expect(r.there, "large", large("real"))
	r.expectNone(r.there, "zeros")
	r.expectEqual()
}

func TestDeniedWriteIsToldOnce(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "locked/file", "old")
	r.must(os.Chmod(r.there+"/locked", 0o555))
	t.Cleanup(func() { _ = os.Chmod(r.there+"/locked", 0o755) })
	if os.Geteuid() == 0 {
		r.config.Far = r.starter(r.there, func(c *machine.Command) {
			c.Argv = append([]string{"/usr/bin/setpriv", "--bounding-set=-all", "--inh-caps=-all"}, c.Argv...)
		})
	}
	r.open()
	r.write(r.here, "locked/file", "new")
	r.write(r.here, "locked/dir/file", "new")
	r.write(r.here, "free", "new")
	if first, second := r.sync(), r.sync(); !strings.Contains(first, "permission denied") || second != "" {
		t.Errorf("got %q, then %q", first, second)
	}
	r.expect(r.there, "free", "new")
	r.expect(r.there, "locked/file", "old")
	r.Close(true)
	r.expect(r.here, "locked/file", "new")
}

func TestFullSyncFindsWhatIsNotReported(t *testing.T) {
	r := newRig(t)
	r.write(r.there, "file", "old")
	r.must(os.Link(r.there+"/file", r.home+"/link"))
	r.open()
	r.write(r.home, "link", "new")
	_, err := r.Sync(t.Context(), true)
	r.must(err)
	r.expect(r.here, "file", "new")
}
