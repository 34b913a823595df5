package stream

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/event"
)

func TestMaskEventLeavesTheOriginalWhole(t *testing.T) {
	const token = "made-up-Zx81Kq0pLm4Tt7"
	s := New(Config{Masker: secret.FromEnviron(nil, nil).With(token)})
	original := event.Event{Text: token, Options: []string{token}, Ending: &event.Ending{Reason: token, Trace: token, Value: []byte(`"` + token + `"`)}}
	masked := s.MaskEvent(original)
	if shown := fmt.Sprint(masked.Text, masked.Options, masked.Ending.Reason, masked.Ending.Trace, string(masked.Ending.Value)); strings.Contains(shown, token) {
		t.Errorf("the secret is in %s", shown)
	}
	if original.Options[0] != token || original.Ending.Reason != token || !strings.Contains(string(masked.Ending.Returned()), token) {
		t.Errorf("the true text is lost: %+v", original)
	}
}

func TestAFailedSinkStopsTheRunOnce(t *testing.T) {
	var aborts []error
	observed := 0
	s := New(Config{
		Sink:    event.SinkFunc(func([]event.Event) error { return errors.New("closed pipe") }),
		Abort:   func(err error) { aborts = append(aborts, err) },
		Changed: func() {},
	})
	s.Observe(func(batch []event.Event) { observed += len(batch) })
	s.Note("one")
	s.Note("two")
	if len(aborts) != 1 || observed != 2 {
		t.Errorf("got the aborts %v, and %d events observed", aborts, observed)
	}
}
