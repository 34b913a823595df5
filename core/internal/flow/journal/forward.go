package journal

import (
	"encoding/json"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
)

// MaskerOf is account.Masker followed by [LearnSecrets].
func MaskerOf(summary epic.Summary) (secret.Masker, error) {
	masker, err := account.Masker()
	LearnSecrets(masker, summary)
	return masker, err
}

// MendError is the old name of [ParamError].
//
//go:fix inline
type MendError = ParamError

// Plan is the old form of [Resume].
type Plan struct {
	Play          func(effect.Queue, effect.Recall) error
	Mended        map[string]json.RawMessage
	AcceptChanges bool
	Mask          func(string) string
}

// Fitted is the old form of [Outlook].
type Fitted struct {
	Outlook
	Mended []string
}

// Fit is the old form of [History.Rehearse].
func (h *History) Fit(plan Plan) (Fitted, error) {
	outlook, err := h.Rehearse(Resume{Play: plan.Play, ChangedParams: plan.Mended, AcceptChanges: plan.AcceptChanges, Mask: plan.Mask})
	return Fitted{outlook, outlook.ChangedParams}, err
}
