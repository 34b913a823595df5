package journal

import (
	"bytes"
	"encoding/json"
	"strings"

	"hmz.local/core/internal/config/secret"
)

// A flow that watches the forge gets the same long answer again and again. In the
// file, such a step has the key "same" in place of its result. The key's value is the ID
// of an earlier step with that result. In memory, every record has its own result.

// mayRepeat reports whether the record has an answer of the forge that is long enough to be worth storing only once.
func (r record) mayRepeat() bool {
	const shortest = 64
	return strings.HasPrefix(r.Op, "forge.") && len(r.Result) >= shortest
}

// latestAnswers holds, by digest, the last record whose answer was written in full.
type latestAnswers map[string]record

// shorten returns r as it is to be written. An answer with a secret is always written in full, since the earlier one may be sealed.
func (latest latestAnswers) shorten(r record, sealer *secret.Sealer) record {
	if !r.mayRepeat() {
		return r
	}
	earlier := latest[r.Digest]
	if !bytes.Equal(earlier.Result, r.Result) || sealer.Holds(r.Result) {
		latest[r.Digest] = r
		return r
	}
	r.Result = nil
	r.Same = earlier.ID
	return r
}

// answersByStep holds the answers that have been read in full.
type answersByStep map[string]json.RawMessage

// restore undoes [latestAnswers.shorten].
func (answers answersByStep) restore(r record) record {
	if r.mayRepeat() {
		answers[r.ID] = r.Result
	}
	if r.Same != "" {
		r.Result = answers[r.Same]
		r.Same = ""
	}
	return r
}
