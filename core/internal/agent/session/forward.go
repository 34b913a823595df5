package session

import (
	"reflect"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
)

// Salvage is [Pool.Recover].
//
//go:fix inline
func (p *Pool) Salvage(lineup launch.Lineup, left archive.Conversation) { p.Recover(lineup, left) }

// forwarded honours the field Kit, which is now Extensions.
func (r Request) forwarded() Request {
	if !reflect.ValueOf(r.Kit).IsZero() {
		r.Extensions = r.Kit
	}
	return r
}
