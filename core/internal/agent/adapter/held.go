package adapter

import (
	"fmt"
	"os"
)

// hold keeps the adapter's file open for as long as the listing is in use, so
// that an update takes nothing from a run that has yet to start it.
func (l *Listing) hold() {
	if l.Path != "" {
		l.held, _ = os.Open(l.Path) // without it, Path is all there is
	}
}

// program returns the path to start: Path, or on Linux the file that was there when it was found.
func (l Listing) program() string {
	if l.held == nil {
		return l.Path
	}
	original := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), l.held.Fd())
	was, err := os.Stat(original)
	if now, missing := os.Stat(l.Path); err != nil || missing == nil && os.SameFile(was, now) {
		return l.Path
	}
	return original
}
