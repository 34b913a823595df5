package epic

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"hmz.local/core/internal/record/event"
)

// End records the Ended event in both files, syncs them and lets go of the
// epic, whatever fails. If the whole ending does not fit on the disk, a short
// one without the value is recorded, and the error is still returned.
func (w *Writer) End(ended event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return errors.New("the epic has already ended")
	}
	w.ended = true
	if ended.Ending == nil {
		ended.Ending = &event.Ending{How: event.HowFailed, Reason: "the run gave no ending"}
	}
	if ended.At.IsZero() {
		ended.At = time.Now()
	}
	// Free the reserved space only now. Had it been freed at the first failed write,
	// whatever filled the disk could have taken it too.
	_ = os.Remove(filepath.Join(w.dir, reserveFile))
	// Every step is tried, even after one has failed.
	usageErr := w.appendUsage(ended)
	recordErr := orShortened(ended, w.appendEnded)
	eventErr := orShortened(ended, func(e event.Event) error { return w.encoder.Write([]event.Event{e}) })
	syncErr := w.sync()
	closeErr := w.close()
	return StorageError(cmp.Or(usageErr, recordErr, eventErr, syncErr, closeErr))
}

func (w *Writer) appendUsage(ended event.Event) error {
	usage := Totals{Seconds: cmp.Or(ended.Seconds, max(0, ended.At.Sub(w.began).Round(time.Millisecond).Seconds()))}
	if ended.Usage != nil {
		usage.Cost, usage.OutputTokens, usage.Shares = ended.Usage.Cost, ended.Usage.Output, ended.Usage.Shares
	}
	return w.append(struct {
		header
		Totals
	}{newHeader("usage", ended.At), usage})
}

func (w *Writer) appendEnded(ended event.Event) error {
	end := ended.Ending
	return w.append(struct {
		header
		ending
	}{newHeader("ended", ended.At), ending{end.How, end.Reason, end.Kind, end.Value}})
}

// orShortened writes ended or, failing that, a form that fits in the reserve.
func orShortened(ended event.Event, write func(event.Event) error) error {
	err := write(ended)
	if err != nil {
		end := *ended.Ending
		end.Reason, end.Trace, end.Value = fmt.Sprintf("%.500s", end.Reason), "", nil
		ended.Text, ended.Ending = fmt.Sprintf("%.500s", ended.Text), &end
		_ = write(ended) // the first error says more
	}
	return err
}

// sync flushes everything at once, so that the file system can commit it
// together.
func (w *Writer) sync() error {
	var group errgroup.Group
	group.Go(w.record.file.Sync)
	group.Go(w.events.file.Sync)
	for _, path := range []string{w.dir, filepath.Dir(w.dir)} {
		group.Go(func() error {
			dir, err := os.Open(path)
			if err != nil {
				return err
			}
			_ = dir.Sync() // some file systems cannot sync a folder
			return dir.Close()
		})
	}
	return group.Wait()
}
