package agent

import (
	"context"
	"net/http"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// goOn stands in for a prompt that the conversation already holds.
const goOn = "Your work on the last request was cut short. Go on from where you stopped, and do not repeat what is done."

// isRejected reports whether the server turned a request down for what was in it.
func isRejected(err error) bool {
	fault := failure.From(err)
	return fault != nil && fault.Kind == failure.Failed && fault.Status == http.StatusBadRequest
}

// tryOrRenew is try, but a history that the server rejects twice gives way to a new
// conversation with the transcript. If that is rejected too, the history was not the cause, and stays.
func (s *Session) tryOrRenew(ctx context.Context, t *turn, prompt plugin.Turn) (plugin.Answer, error) {
	from, _ := s.source()
	answer, err := s.try(ctx, t, prompt)
	if !isRejected(err) || from.ID == "" && !t.advanced {
		return answer, err
	}
	if answer, err = s.try(ctx, t, prompt); !isRejected(err) {
		return answer, err
	}
	s.notice("the server keeps rejecting this conversation (" + err.Error() + "); starting a new one from a transcript")
	old, wasUninformed := s.past(), s.uninformed
	s.replaceConversation(Past{}, true)
	if answer, err = s.try(ctx, t, prompt); isRejected(err) && !t.advanced {
		s.replaceConversation(old, wasUninformed)
	}
	return answer, err
}

func (s *Session) replaceConversation(with Past, uninformed bool) {
	s.disconnect()
	s.keepConversation()
	s.settleAt(s.at, with)
	s.locked(func() { s.uninformed = uninformed })
}
