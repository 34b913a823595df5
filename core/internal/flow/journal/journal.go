package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/atomicfile"
)

// A Journal is the file of a live run. It is safe for concurrent use. After one
// write has failed, every later one does.
type Journal struct {
	past   []record // the steps to replay
	flush  func() error
	sealer *secret.Sealer

	mu   sync.Mutex // guards the rest
	file io.WriteCloser
	sum  chain
	kept map[string]json.RawMessage
	err  error
}

// Create makes the journal in an epic's folder, and holds it until Close. It
// starts with request and with all of earlier, which is nil or has been unsealed.
func Create(dir string, request any, earlier *History, sealer *secret.Sealer) (*Journal, error) {
	j, lines, err := begin(request, earlier, sealer)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	if earlier == nil {
		err = os.WriteFile(path, lines, 0o600) // the first step's sync will cover it
	} else {
		err = atomicfile.Write(path, lines, 0o600) // half a history would pass for a whole one
	}
	if err != nil {
		return nil, err
	}
	file, err := hold(path, os.O_WRONLY|os.O_APPEND, true)
	if err != nil {
		return nil, err
	}
	j.file = file
	j.flush = file.Sync
	return j, nil
}

// begin returns a journal that has no file yet, and the lines that it starts with.
func begin(request any, earlier *History, sealer *secret.Sealer) (*Journal, []byte, error) {
	earlier = cmp.Or(earlier, &History{})
	j := &Journal{past: earlier.steps, sealer: sealer, kept: map[string]json.RawMessage{}}
	latest := map[string]record{}
	for _, r := range earlier.keeps {
		latest[r.Key] = r
		j.kept[r.Key] = r.Value
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return nil, nil, err
	}
	head := record{Kind: kindHead, Version: version, Request: encoded}
	keeps := slices.SortedFunc(maps.Values(latest), func(a, b record) int { return cmp.Compare(a.Key, b.Key) })
	var lines []byte
	for _, r := range slices.Concat([]record{head}, keeps, j.past) {
		lines, err = j.sum.appendLine(lines, r, sealer)
		if err != nil {
			return nil, nil, err
		}
	}
	return j, lines, nil
}

// Keep notes a value that must outlive a crash, even in the middle of a step.
// The last one for a key counts. If step is not "", the value is forgotten when
// that step has succeeded and is to be done again.
func (j *Journal) Keep(step, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return j.write(record{Kind: kindKeep, ID: step, Key: key, Value: encoded})
}

// Kept reads what was last kept under key, by this run or one that it resumes.
func (j *Journal) Kept(key string, into any) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return json.Unmarshal(j.kept[key], into) == nil
}

func (j *Journal) write(r record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.Kind == kindKeep {
		j.kept[r.Key] = r.Value
	}
	var line []byte
	if j.err == nil {
		line, j.err = j.sum.appendLine(nil, r, j.sealer)
	}
	if j.err == nil {
		_, j.err = j.file.Write(line)
	}
	return j.err
}

// Sync makes all that was written so far survive a power cut.
func (j *Journal) Sync() error {
	err := j.flush()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	return j.err
}

// Close lets go of the file.
func (j *Journal) Close() error { return errors.Join(j.Sync(), j.file.Close()) }
