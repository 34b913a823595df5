package quota

import (
	"slices"
	"strings"
	"time"

	"hmz.local/sdk/plugin/failure"
)

// IsLimit reports whether a failure of that kind lifts with time.
func IsLimit(kind failure.Kind) bool { return kind == failure.Throttled || kind == failure.Spent }

// A Rest is a time in which a payer is left alone.
type Rest struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Model is the one that met the limit, as its place names it. "" is the CLI's default.
	Model string `json:"model"`
	// Family, unless "", is a word in the name of each other model that rests.
	Family string `json:"family,omitempty"`
	All    bool   `json:"all,omitempty"` // every model rests
}

// RestAfter returns the rest that follows a model's limit. Vendors set rates for each
// model, and a quota for the whole account unless they say otherwise.
func RestAfter(limit *failure.Error, model string, until time.Time) Rest {
	return Rest{Since: time.Now(), Until: until, Model: model, Family: limit.Family, All: limit.Kind == failure.Spent && limit.Family == ""}
}

// Covers reports whether a model must keep the rest.
func (r Rest) Covers(model string) bool {
	return r.All || model == r.Model || inFamily(model, r.Family)
}

func inFamily(model, family string) bool {
	return family != "" && strings.Contains(strings.ToLower(model), family)
}

// Rest tells every run on this machine to leave the payer alone. It only spares
// the server, so its own faults are ignored.
func (p Payer) Rest(rest Rest) {
	_ = update(p, restsDir, func(rests []Rest) []Rest {
		rests = slices.DeleteFunc(rests, func(old Rest) bool { return time.Until(old.Until) <= 0 })
		return append(rests, rest)
	})
}

// Rests returns those that have not ended by now, the last to end first.
func (p Payer) Rests(now time.Time) []Rest {
	rests := slices.DeleteFunc(load[[]Rest](p, restsDir), func(r Rest) bool { return !r.Until.After(now) })
	slices.SortFunc(rests, func(a, b Rest) int { return b.Until.Compare(a.Until) })
	return rests
}
