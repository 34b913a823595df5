package session

import (
	"context"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// CompactNext has the CLI compact the conversation before it gets the next turn's prompt. It may be called during a turn.
func (s *Session) CompactNext() error {
	if at := s.at.Load(); !at.can(plugin.CanCompact) {
		return failure.New(failure.Unsupported, "hmz cannot ask %s to compact a conversation; `hmz plugin list` shows the CLIs with the capability %q", at.Adapter.Name, plugin.CanCompact)
	}
	s.wantsCompaction.Store(true)
	return nil
}

func isCompaction(at *place, prompt string) bool {
	return at.can(plugin.CanCompact) && plugin.Turn{Prompt: prompt}.Compaction()
}

// compactIfWanted carries out [Session.CompactNext] as part of a turn, which pays for it. The turn goes on even if that fails.
func compactIfWanted(ctx context.Context, s *Session, t *turn) {
	wanted := s.wantsCompaction.Swap(false)
	if !wanted || isCompaction(s.at.Load(), t.Prompt) || !s.at.Load().can(plugin.CanCompact) || s.ID() == "" {
		return
	}
	// One try is enough. Waiting out a limit, or moving to another agent, is for the prompt itself.
	x := exchange{s: s, t: t}
	if _, err := x.try(ctx, plugin.Turn{Prompt: plugin.CompactPrompt}); err != nil && ctx.Err() == nil {
		s.notice("the conversation was not compacted: " + err.Error())
	}
}
