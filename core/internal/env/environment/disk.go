package environment

import (
	"fmt"
	"os"
	"strings"

	"hmz.local/sdk/plugin/failure"
)

// blameFullDisk turns a failure that a full disk caused into one that ends the run.
// git often leaves the cause out, so this tries a write of its own.
func (r *repository) blameFullDisk(err error) error {
	if err == nil || failure.KindOf(err) != failure.Failed {
		return err
	}
	if saysFullDisk(err.Error()) || statusOf(err) != 0 && r.isDiskFull() {
		return failure.New(failure.Storage, "the disk is full; free some space, then run hmz exec --resume (%v)", err)
	}
	return err
}

func (r *repository) isDiskFull() bool {
	dir, err := r.env.Machine.OpenDir(r.gitDir)
	if err != nil {
		return false
	}
	defer dir.Close()
	name := fmt.Sprintf("hmz-probe.%d", os.Getpid())
	err = dir.WriteFile(name, make([]byte, 64<<10))
	_ = dir.RemoveAll(name) // it is not there if the write failed
	return err != nil && saysFullDisk(err.Error())
}

func saysFullDisk(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "no space left on device") || strings.Contains(text, "quota exceeded")
}
