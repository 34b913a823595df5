package agent

import (
	"context"
	"time"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// steerRetry is how often words are offered to a CLI that has no turn for them.
const steerRetry = 20 * time.Millisecond

// Steer speaks into a turn, which may not have reached the CLI yet or be between
// two exchanges. So it tries until the words are accepted or over is closed.
func (s *Session) Steer(ctx context.Context, text string, over <-chan struct{}) error {
	var agent Agent
	s.locked(func() { agent = s.agent })
	if listing := agent.Adapter; !listing.Manifest.Can(plugin.CanSteer) {
		return failure.New(failure.Unsupported, "%s cannot be steered; give role %s a CLI with the capability %q", listing.Name, agent.Role, plugin.CanSteer)
	}
	for {
		select {
		case <-over: // the session's next turn is not the one meant
			return ErrTurnOver
		default:
		}
		var wire *client.Session
		s.locked(func() { wire = s.wire })
		if wire != nil {
			if err := wire.Steer(ctx, text); err == nil || failure.KindOf(err) == failure.Unsupported {
				return err
			}
		}
		select {
		case <-time.After(steerRetry):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// ErrTurnOver is what a steer that came too late fails with.
var ErrTurnOver error = failure.New(failure.Failed, "the turn ended before it could be steered")
