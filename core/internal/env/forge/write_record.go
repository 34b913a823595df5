package forge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/sdk/plugin/failure"
)

const (
	// recordPatience bounds the wait for another hmz, or for a git that has outlived one.
	recordPatience = 30 * time.Minute
	// lateWrite is how long a request may still take effect after its sender has died. GitHub ends each after 10 s.
	lateWrite = 10 * time.Second
	// doubtLasts is the age from which an unanswered request has either taken effect or never will.
	doubtLasts = 10 * time.Minute
)

// A writeRecord is what hmz remembers of its writes to one branch, or of one comment. It lies in hmz's home, which
// no fence shows. Whoever has it open holds its lock.
type writeRecord struct {
	// Made says that hmz made the branch on the server.
	Made bool `json:"made,omitempty"`
	// Pushing is the commit of the last push. It is written before the push, which may not have arrived.
	Pushing string `json:"pushing,omitempty"`
	// Title is the one that hmz last gave the pull request.
	Title string `json:"title,omitempty"`
	// Sent is when hmz asked the server to create the pull request or the comment, if no answer has come.
	Sent time.Time `json:"sent,omitzero"`

	path string
	lock *os.File
}

// stateFolder makes a folder of the forges' state in hmz's home.
func stateFolder(name string) (string, error) {
	home, err := paths.Home()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(home, "forges", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// lockRecord waits for the record of one subject on this server, and reads it.
func (f *Forge) lockRecord(ctx context.Context, subject string) (*writeRecord, error) {
	dir, err := stateFolder("writes")
	if err != nil {
		return nil, err
	}
	repository := strings.TrimSuffix(strings.TrimSuffix(f.GitURL, "/"), ".git")
	digest := sha256.Sum256([]byte(repository + "\n" + subject))
	r := &writeRecord{path: filepath.Join(dir, fmt.Sprintf("%x.json", digest[:16]))}
	busy := failure.New(failure.Timeout, "another hmz has been writing the same thing to the server for %s; wait for it, or stop it", recordPatience)
	ctx, cancel := context.WithTimeoutCause(ctx, recordPatience, busy)
	defer cancel()
	r.lock, err = filelock.Hold(ctx, r.path+".lock")
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(r.path)
	if err == nil {
		err = json.Unmarshal(text, r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.close()
		return nil, fmt.Errorf("cannot read %s: %w; remove it", r.path, err)
	}
	return r, nil
}

func (r *writeRecord) close() { r.lock.Close() }

func (r *writeRecord) save() error {
	if !r.Made && r.Pushing == "" && r.Title == "" && r.Sent.IsZero() {
		return os.RemoveAll(r.path)
	}
	text, _ := json.Marshal(r) // it cannot fail for this type
	return atomicfile.Write(r.path, text, 0o600)
}

func (r *writeRecord) savePush(made bool, commit string) error {
	r.Made = made
	r.Pushing = commit
	return r.save()
}

// findSettled looks for what an earlier try may have created. If that try got no answer, its request may still be
// on its way, so this looks for a while before it says that there is nothing.
func findSettled[T any](ctx context.Context, r *writeRecord, find func() (*T, error)) (*T, error) {
	deadline := time.Now()
	if time.Since(r.Sent) < doubtLasts {
		deadline = deadline.Add(lateWrite)
	}
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		isLast := !time.Now().Before(deadline)
		found, err := find()
		if err != nil {
			return nil, err
		}
		if found != nil || isLast {
			r.Sent = time.Time{}
			return found, r.save()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(min(pause, time.Until(deadline))):
		}
	}
}

// createOnce notes that a request is on its way, and then sends it. The caller has used [findSettled].
func createOnce[T any](r *writeRecord, find func() (*T, error), create func() (T, error)) (made T, err error) {
	r.Sent = time.Now()
	if err := r.save(); err != nil {
		return made, err
	}
	made, err = create()
	switch failure.KindOf(err) {
	case "", failure.Refused, failure.Denied, failure.NotFound, failure.Throttled: // the server has answered
	default:
		found, _ := find() // the first error is the one to tell
		if found == nil {
			return made, err
		}
		made, err = *found, nil
	}
	r.Sent = time.Time{}
	_ = r.save() // if this fails, the next try only looks for longer
	return made, err
}
