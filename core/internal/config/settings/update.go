package settings

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"gopkg.in/yaml.v3"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/sdk/plugin/failure"
)

const (
	lockTimeout = 30 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// update reads the settings afresh under the writers' lock, lets change edit
// the top-level mapping, and replaces the file. Comments, order and the keys
// that change leaves alone survive. On any error the file stays as it was.
func update(change func(root *yaml.Node) error) error {
	home, err := paths.Home()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(home, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(home, "."+fileName+".lock"), flock.SetPermissions(0o600))
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	// A writer that hangs must not shut the others out for good, so after the
	// timeout the write goes ahead without the lock. It is still atomic.
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("cannot lock %s: %w", fileName, err)
	}
	return rewrite(filepath.Join(home, fileName), change)
}

func rewrite(path string, change func(root *yaml.Node) error) error {
	doc, err := readDocument(path, sizeLimit)
	if err != nil {
		return err
	}
	if len(doc.root.Content) == 0 {
		doc.root.Style = 0 // or a file that once held {} would grow on one line
	}
	if err := change(doc.root); err != nil {
		return err
	}
	text, err := doc.encode()
	if err == nil {
		err = checkLoads(path, text)
	}
	if err != nil {
		return fmt.Errorf("the settings were not changed, since the result could not be read: %w", err)
	}
	return atomicfile.Write(path, text, 0o600)
}

func checkLoads(path string, text []byte) error {
	if len(text) > sizeLimit {
		return failure.New(failure.Limit, "%s would be over the limit of %d MiB", path, sizeLimit>>20)
	}
	doc, err := parseDocument(path, text, sizeLimit)
	if err == nil {
		_, err = newSettings(doc)
	}
	return err
}
