package execute

import (
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A keptSession is what the journal needs, besides its conversation, for later sessions to go on from one.
type keptSession struct {
	Role       string             `json:"role"`
	Transcript session.Transcript `json:"transcript"` // in case the role has another CLI by then
}

func keptKey(session string) string { return "kept:" + session }

func (all *sessions) keep(e *effect.KeepSession) error {
	if !all.journal.Kept(conversationKey(e.Session), new(archive.Conversation)) {
		return failure.New(failure.Script, "there is no conversation to keep: no turn of the session reached its CLI")
	}
	if all.journal.Kept(keptKey(e.Session), new(keptSession)) {
		return nil // its conversation has not changed since
	}
	kept := keptSession{e.Role, all.transcript(effect.Session{ID: e.Session})}
	return epic.StorageError(all.journal.Keep("", keptKey(e.Session), kept))
}

// findKept readies a kept session to be a parent.
func (all *sessions) findKept(e *effect.FindSession) error {
	var kept keptSession
	if !all.journal.Kept(keptKey(e.Session), &kept) {
		return failure.New(failure.Lost, "neither this run nor one that it resumes has kept a session %.80q; start a new session", e.Session)
	}
	if kept.Role != e.Role {
		return failure.New(failure.Lost, "the kept session is one of role %s, not of %s; go on from it with that role's agent", kept.Role, e.Role)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.transcripts[e.Session] = kept.Transcript
	return nil
}
