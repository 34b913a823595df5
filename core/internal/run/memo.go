package run

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
)

// A stepMemo keeps a step's plan in the journal.
type stepMemo struct {
	journal   *journal.Journal
	step, key string
}

// memo is keyed by the request too, since a changed flow may ask for something
// else in the same place.
func (w *world) memo(step effect.Step) stepMemo {
	request, _ := json.Marshal(step.Effect) // it is plain data
	sum := sha256.Sum256(request)
	return stepMemo{w.journal, step.ID, fmt.Sprintf("%s:%s:%x", step.Effect.Op(), step.ID, sum[:8])}
}

func (m stepMemo) Recall(plan any) bool { return m.journal.Kept(m.key, plan) }

func (m stepMemo) Keep(plan any) error {
	err := m.journal.Keep(m.step, m.key, plan)
	if err == nil {
		err = m.journal.Sync()
	}
	return epic.StorageError(err)
}
