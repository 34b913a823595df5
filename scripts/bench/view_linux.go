package main

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

func init() { measurements["view"], offlineJobs["view"] = view, timeView }

// view compares a mirror with what it was chosen over: a FUSE mount that, to be exact, caches nothing.
func view(l *lab) ([]figure, error) {
	v, err := l.offline("view")
	if err != nil {
		return nil, err
	}
	const against = "sshfs, uncached"
	return []figure{
		{name: "start a run, mirror 5,000 files and read them", unit: "ms", value: v[0], baseline: v[2], against: against, target: 1},
		{name: "read 5,000 mirrored files", unit: "ms", value: v[1], baseline: v[2], against: against, target: 1},
		// The mount wins here. The target for this cost is that of the measurement "mirror".
		{name: "an edit and a command, in 5,000 files", unit: "ms", value: v[3], baseline: v[4], against: against + ", and ssh", target: math.Inf(1)},
	}, nil
}

func timeView(l *lab) ([]float64, error) {
	var running servers
	defer running.close()
	f, err := newFarTree(l, &running, 5_000)
	if err != nil {
		return nil, err
	}
	edit, err := f.timeAnchoredEdits()
	if err != nil {
		return nil, err
	}
	first, again, err := f.timeMirroredReading()
	if err != nil {
		return nil, err
	}
	mount := l.path("tmp/mount")
	if err := errors.Join(os.Mkdir(mount, 0o700), f.shared("sshfs", "-o", "dir_cache=no,attr_timeout=0,entry_timeout=0,negative_timeout=0", f.server.Host+":tree", mount)); err != nil {
		return nil, err
	}
	defer l.command("fusermount3", "-u", mount).Run() //nolint:errcheck // the mount goes with the namespace anyway
	read, err := timeReading(mount)
	if err != nil {
		return nil, err
	}
	mountedEdit, err := f.timeEdits(mount, func() error { return nil })
	return []float64{first, again, read, edit, mountedEdit}, err
}

// timeMirroredReading reads a new mirror while a command keeps its run alive.
func (f *farTree) timeMirroredReading() (withStart, alone float64, err error) {
	mirrors := f.path("home/.hmz/envs/mirrors/anchored")
	if err := os.RemoveAll(mirrors); err != nil {
		return 0, 0, err
	}
	began, ended := time.Now(), make(chan error, 1)
	go func() { ended <- f.turn("run: touch ready; until test -e read; do sleep 0.1; done") }()
	for {
		if _, err := os.Stat(filepath.Join(f.dir, "ready")); err == nil {
			break
		}
		select {
		case err := <-ended:
			return 0, 0, errors.Join(errors.New("the run ended before its command"), err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	alone, err = timeReading(mirrors)
	withStart = time.Since(began).Seconds() * 1000
	return withStart, alone, errors.Join(err, os.WriteFile(filepath.Join(f.dir, "read"), nil, 0o600), <-ended)
}

func timeReading(dir string) (float64, error) {
	began := time.Now()
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			_, err = os.ReadFile(name)
		}
		return err
	})
	return time.Since(began).Seconds() * 1000, err
}
