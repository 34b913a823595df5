//go:build !linux

package mirror

import "os"

// Without inotify and leases, every scan is a full one, and every file is copied at once.
type watcher struct{}

func newWatcher() *watcher                  { return nil }
func (*watcher) add(_, _ string)            {}
func (*watcher) drain(map[string]bool) bool { return false }
func lease(*os.File) bool                   { return false }
func wanted(*os.File) bool                  { return false }
func setMtime(*os.File, int64) error        { return nil }
