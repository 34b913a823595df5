package execute

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

// states keeps the state of flows in the journal: for each call a list of its keys, and each value by itself, so
// that a change writes no other value again. The journal is synced when the step is recorded. It is safe for concurrent use.
type states struct {
	journal *journal.Journal

	mu      sync.Mutex
	resumed map[string]bool // by owner, once this run has used its state
}

func newStates(log *journal.Journal, resumes bool) *states {
	return &states{journal: log, resumed: map[string]bool{"": resumes}}
}

func keysKey(owner string) string { return "state:" + owner }

func valueKey(owner, key string) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("state:%s:%x", owner, sum[:12])
}

// keys returns the keys of a call's state. Its first use in a run marks the call as one that a resume has seen before.
func (s *states) keys(owner string) (keys []string, err error) {
	found := s.journal.Kept(keysKey(owner), &keys)
	if _, used := s.resumed[owner]; !used {
		s.resumed[owner] = found
	}
	if !found {
		err = s.journal.Keep("", keysKey(owner), []string{})
	}
	return keys, epic.StorageError(err)
}

func (s *states) load(e *effect.LoadState) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, err := s.keys(e.Owner)
	e.Result = effect.State{Resumed: s.resumed[e.Owner], Values: map[string]json.RawMessage{}}
	for _, key := range keys {
		var value json.RawMessage
		s.journal.Kept(valueKey(e.Owner, key), &value)
		e.Result.Values[key] = value
	}
	return err
}

// set writes in such an order that a crash leaves no key without its value.
func (s *states) set(e *effect.SetState) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, err := s.keys(e.Owner)
	if err != nil {
		return err
	}
	at := slices.Index(keys, e.Key)
	if e.Value == nil && at >= 0 {
		err = s.journal.Keep("", keysKey(e.Owner), slices.Delete(keys, at, at+1))
	}
	if err == nil {
		err = s.journal.Keep("", valueKey(e.Owner, e.Key), e.Value)
	}
	if err == nil && e.Value != nil && at < 0 {
		err = s.journal.Keep("", keysKey(e.Owner), append(keys, e.Key))
	}
	return epic.StorageError(err)
}
