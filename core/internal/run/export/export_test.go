package export

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"hmz.local/core/internal/record/epic"
)

// A stoppingWriter ends a context at its first write, and counts what it gets.
type stoppingWriter struct {
	stop    context.CancelFunc
	written int
}

func (w *stoppingWriter) Write(data []byte) (int, error) {
	w.stop()
	w.written += len(data)
	return len(data), nil
}

func TestAnExportStopsWithinAFile(t *testing.T) {
	t.Setenv("HUMANIZE_HOME", t.TempDir())
	summary := epic.Summary{Name: "run", Dir: t.TempDir(), Imported: true}
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	if err := os.WriteFile(filepath.Join(summary.Dir, "events.jsonl"), hex.AppendEncode(nil, noise), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	out := &stoppingWriter{stop: stop}
	if err := Write(ctx, summary, out); !errors.Is(err, context.Canceled) || out.written > len(noise)/4 {
		t.Errorf("it wrote %d bytes, and ended with %v", out.written, err)
	}
}
