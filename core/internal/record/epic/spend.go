package epic

import (
	"maps"
	"slices"
	"time"

	"hmz.local/core/internal/record/event"
)

// SpendFile follows the spending of each turn request by request, so that a kill loses none.
const SpendFile = "spend.jsonl"

// A Booking is a line of spend.jsonl. It replaces the earlier ones with its ID.
type Booking struct {
	At     time.Time     `json:"at"`
	ID     int64         `json:"id"`
	Step   int           `json:"step,omitempty"` // the turn's number in events.jsonl; 0 for what came between turns
	Shares []event.Share `json:"shares"`
}

// Book appends to spend.jsonl, which the first booking makes.
func (w *Writer) Book(b Booking) error {
	line, err := encodeLines(b)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return nil
	}
	if w.spend == nil {
		if w.spend, err = w.CreateLines(SpendFile); err != nil {
			return StorageError(err)
		}
	}
	_, err = w.spend.Write(line)
	return StorageError(err)
}

// Bookings returns the last of each ID, oldest ID first. It skips a damaged line.
func (s Summary) Bookings() []Booking {
	last := map[int64]Booking{}
	_, _ = ReadLines(s, SpendFile, func(b Booking) bool { // what can be read is better than nothing
		last[b.ID] = b
		return true
	})
	var all []Booking
	for _, id := range slices.Sorted(maps.Keys(last)) {
		all = append(all, last[id])
	}
	return all
}

// Shares returns what the run has spent, by account and model, even if it was killed or is still live.
func (s Summary) Shares() []event.Share {
	if s.Usage != nil {
		return s.Usage.Shares
	}
	var shares []event.Share
	for _, b := range s.Bookings() {
		shares = event.AddShares(shares, b.Shares)
	}
	return shares
}
