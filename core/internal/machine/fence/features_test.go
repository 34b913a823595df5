package fence

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"hmz.local/sdk/plugin/failure"
)

func TestAFullDiskIsNoFaultOfTheFence(t *testing.T) {
	for op, want := range map[string]failure.Kind{"write": failure.Storage, "fork/exec": failure.Sandboxed} {
		cause := errors.Join(&fs.PathError{Op: op, Path: "a", Err: syscall.ENOSPC})
		if got := failure.KindOf(Failed(cause)); got != want {
			t.Errorf("no space to %s is %s, want %s", op, got, want)
		}
	}
}
