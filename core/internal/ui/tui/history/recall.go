package history

import "strings"

// A Recall walks through earlier lines, and keeps the draft that it set out from.
type Recall struct {
	lines []string
	back  int // 0 is the draft
	draft string
}

// Prepend puts older lines before those typed so far.
func (r *Recall) Prepend(lines []string) { r.lines = append(lines, r.lines...) }

// Add ends a walk and adds a line. It reports false for a blank one or a repeat.
func (r *Recall) Add(text string) bool {
	r.Reset()
	if n := len(r.lines); strings.TrimSpace(text) == "" || n > 0 && r.lines[n-1] == text {
		return false
	}
	r.lines = append(r.lines, text)
	return true
}

// Reset ends a walk.
func (r *Recall) Reset() { r.back, r.draft = 0, "" }

// Step goes to an older line for -1 and a newer for 1, if there is one.
func (r *Recall) Step(by int, current string) (text string, found bool) {
	to := r.back - by
	if to < 0 || to > len(r.lines) {
		return "", false
	}
	if r.back == 0 {
		r.draft = current
	}
	if r.back = to; to == 0 {
		return r.draft, true
	}
	return r.lines[len(r.lines)-to], true
}
