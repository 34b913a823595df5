package run

import (
	"io"
	"os"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/profile"
)

// startTiming begins the records that only a trace reads.
func (r *Run) startTiming(s *stream) (stop func()) {
	steps, err := s.record.CreateLines(epic.StepsFile)
	if err != nil {
		s.abort(epic.StorageError(err))
		return func() {}
	}
	s.steps.writeTo(steps)
	stopProfile := func() {}
	if r.request.Profile {
		stopProfile = r.startProfile(s)
	}
	return func() {
		stopProfile()
		s.steps.writeTo(io.Discard)
		_ = steps.Close() // no line is buffered
	}
}

func (r *Run) startProfile(s *stream) (stop func()) {
	out, err := s.record.CreateLines(epic.ProfileFile)
	if err != nil {
		s.abort(epic.StorageError(err))
		return func() {}
	}
	stopSampling := profile.Start(os.Getpid(), out, func(text string) string { return secret.HideKeys(s.masker.Text(text)) })
	return func() {
		if err := stopSampling(); err != nil {
			s.note("the profile is not whole: " + err.Error())
		}
		_ = out.Close() // no line is buffered
	}
}
