// Package agent forwards to the packages below it.
package agent

import (
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/session"
	"hmz.local/core/internal/config/secret"
)

// Agent is [launch.Agent].
//
//go:fix inline
type Agent = launch.Agent

// Lineup is [launch.Lineup].
//
//go:fix inline
type Lineup = launch.Lineup

// Placement is [launch.Placement].
//
//go:fix inline
type Placement = launch.Placement

// Kit is [launch.Extensions].
//
//go:fix inline
type Kit = launch.Extensions

// Conversation is [archive.Conversation].
//
//go:fix inline
type Conversation = archive.Conversation

// Crew is [session.Pool].
//
//go:fix inline
type Crew = session.Pool

// Session is [session.Session].
//
//go:fix inline
type Session = session.Session

// Past is [session.Past].
//
//go:fix inline
type Past = session.Past

// Request is [session.Request].
//
//go:fix inline
type Request = session.Request

// Reply is [session.Reply].
//
//go:fix inline
type Reply = session.Reply

// Transcript is [session.Transcript].
//
//go:fix inline
type Transcript = session.Transcript

// Callback is [session.Callback].
//
//go:fix inline
type Callback = session.Callback

// HowToPrice is [session.HowToPrice].
//
//go:fix inline
const HowToPrice = session.HowToPrice

// ErrTurnOver is [session.ErrTurnOver].
var ErrTurnOver = session.ErrTurnOver

// EndedWaiting is [session.EndedWaiting].
//
//go:fix inline
func EndedWaiting(err error) bool { return session.EndedWaiting(err) }

// NewCrew is [session.NewPool].
//
//go:fix inline
func NewCrew(run session.Run, pool *adapter.Pool, epicDir string, earlier []string, prices session.Prices, sealer *secret.Sealer) *session.Pool {
	return session.NewPool(run, pool, epicDir, earlier, prices, sealer)
}
