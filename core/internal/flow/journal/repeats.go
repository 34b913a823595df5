package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
)

// A flow that watches the forge gets the same long answer again and again. In the
// file, such a step has the key "same" in place of its result. The key's value is the ID
// of an earlier step of the same file with that result. In memory, every record has its own result.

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

// noteAnswer notes where the next line of a source lies, if a later one may repeat its answer.
func (s *source) noteAnswer(l line) {
	if !bytes.Contains(l.text, []byte(`"op":"forge.`)) {
		return
	}
	if r, err := decode(l.text); err == nil && r.mayRepeat() {
		s.answers[r.ID] = append(s.answers[r.ID], part{source: s, kind: r.Kind, from: s.end, to: l.end})
	}
}

// answer undoes [latestAnswers.shorten] for the line that ends at an offset. A spare and a step may have one ID.
func (s *source) answer(step string, end int64) (json.RawMessage, error) {
	for _, p := range slices.Backward(s.answers[step]) {
		if p.to < end {
			r, err := new(reader).whole(record{at: p})
			return r.Result, err
		}
	}
	return nil, fmt.Errorf("a step repeats the answer of step %s, which is missing; restore the file, or start the run anew", step)
}
