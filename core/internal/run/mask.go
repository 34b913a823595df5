package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// The flow, its commands and its agents work on true text. This file masks all that a run
// gives to its epic and its front ends. The journal and the conversations, which a resume
// needs whole, are masked by the run's [secret.Sealer].

// learnSecrets completes the masker before anything is recorded.
func (r *Run) learnSecrets() {
	r.masker.Learn(r.scopes.Secrets...) // with the runtimes'
	named := []scope.Set{r.scopes.Files, r.scopes.Environment, r.scopes.Verifier}
	for _, set := range slices.AppendSeq(named, maps.Values(r.roleVars)) {
		for name, variable := range set {
			if secret.Suspect(name, variable.Value) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_") { // those name settings
				r.masker.Learn(variable.Value)
			}
		}
	}
	if r.earlier != nil {
		r.masker.LearnFrom(r.earlier.secrets)
	}
	for _, dir := range r.trees() {
		r.masker.LearnProject(dir)
	}
}

// keepMet has the journal seal the secrets that are in conversations. After a kill those stay
// unmasked in the CLIs' homes, and the run that collects them may have no other source for a secret.
func keepMet(log *journal.Journal, masker secret.Masker) {
	const key = "secrets"
	var kept []effect.Bytes
	log.Kept(key, &kept)
	known := len(kept)
	for _, text := range masker.Met() {
		if !slices.Contains(kept, effect.Bytes(text)) {
			kept = append(kept, effect.Bytes(text))
		}
	}
	if len(kept) > known {
		_ = log.Keep("", key, kept) // the step's own record will meet any failure to write
	}
}

// shownBegan masks the request. A param that holds a secret is recorded as it was typed.
func (r *Run) shownBegan(began epic.Began) epic.Began {
	began.Task = r.masker.Text(began.Task)
	for name, value := range began.Params {
		typed, given := r.typedParams[name]
		if !given {
			typed = fmt.Sprint(value)
		}
		if masked := r.masker.Text(typed); masked != typed {
			began.Params[name] = masked
		}
	}
	return began
}

// shown masks an event. It changes nothing that e points to.
func (s *stream) shown(e event.Event) event.Event {
	e.Text = s.masker.Text(e.Text)
	options := e.Options
	e.Options = nil
	for _, option := range options {
		e.Options = append(e.Options, s.masker.Text(option))
	}
	if e.Ending != nil {
		ending := *e.Ending
		ending.Reason = s.masker.Text(ending.Reason)
		ending.Trace = s.masker.Text(ending.Trace)
		if s.masker.Holds(ending.Value) {
			ending.TrueValue = ending.Value
			ending.Value = s.masker.Bytes(ending.Value)
		}
		e.Ending = &ending
	}
	return e
}

func (s *stream) beginStep(step epic.Step) {
	step.About = fmt.Sprintf("%.200s", s.masker.Text(step.About))
	s.steps.add(step)
}

func (s *stream) called(under *epic.Call, flow, task string) (*epic.Call, error) {
	return s.record.Called(under, flow, s.masker.Text(task))
}

func (s *stream) returned(call *epic.Call, how event.How, reason string) error {
	return s.record.Returned(call, how, s.masker.Text(reason))
}

func (s *stream) diff(step int, patch string) error {
	return s.record.Diff(step, []byte(s.masker.Patch(patch)))
}

// Mask is for the answers that a live run gives to its front ends.
func (d *desk) Mask(text string) string { return d.stream.masker.Text(text) }
