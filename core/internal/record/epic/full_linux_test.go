package epic

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// onTinyDisk runs the test again in a private mount namespace, with its home
// on a small tmpfs. It reports true in that second run.
func onTinyDisk(t *testing.T) bool {
	if dir := os.Getenv("HMZ_TEST_TINY_DISK"); dir != "" {
		must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=512k"))
		t.Setenv("HUMANIZE_HOME", dir)
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "HMZ_TEST_TINY_DISK="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		if barred := cmd.Process == nil || strings.Contains(string(out), "not permitted"); barred && os.Getenv("CI") != "true" {
			t.Skipf("no private mount namespace: %v", err)
		}
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestAFullDiskLeavesAReadableEpic(t *testing.T) {
	if !onTinyDisk(t) {
		return
	}
	w := create(t, "1-a", "/w")
	if w.Write([]event.Event{{Kind: event.Text, Text: strings.Repeat("x", 1<<20)}}) == nil { // it takes several writes, and must leave no part
		t.Fatal("a text larger than the disk was written")
	}
	err := w.Write(slices.Repeat([]event.Event{{Kind: event.Text, Text: strings.Repeat("x", 1000)}}, 1000))
	if failure.KindOf(err) != failure.Storage || !strings.Contains(err.Error(), "free some space") {
		t.Fatalf("the write gave %v", err)
	}
	_ = os.WriteFile(w.Dir()+"/filler", make([]byte, 1<<20), 0o600) // takes what is left
	if _, err := Create("2-b", Began{Workspace: "/w"}); failure.KindOf(err) != failure.Storage {
		t.Errorf("a second run gave %v", err)
	}
	huge := strings.Repeat("é", 1<<20)
	err = w.End(event.Event{Kind: event.Ended, Ending: &event.Ending{How: event.HowFailed, Reason: "full " + huge, Value: []byte(`"` + huge + `"`)}})
	s, events := find(t, "")
	if failure.KindOf(err) != failure.Storage || s.State != "failed" || !strings.HasPrefix(s.Reason, "full é") || s.Usage == nil {
		t.Errorf("End gave %v and left %+v", err, s)
	}
	if len(events) < 100 || events[len(events)-1].Kind != event.Ended {
		t.Errorf("%d events were kept, or the last is not the ending", len(events))
	}
}
