// Package agent takes turns. It joins an adapter's session to a machine, a
// budget and the run's record, and holds the rules that are the same for every
// CLI: the watchdog, structured answers, and going on after a CLI has died.
package agent

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Run is what agents need of the run that they work in. It is called from
// many goroutines, and deals with its own errors.
type Run interface {
	// Emit adds events to the stream. It takes the slice over.
	Emit(events ...event.Event)
	// NextStep numbers a turn.
	NextStep() int
	// Opened records a conversation.
	Opened(opened epic.Opened)
	// Ask shows the event, a question, and returns a person's answer or "".
	Ask(ctx context.Context, question event.Event, options []string) (string, error)
	// Abort ends the run, whose record can no longer be kept.
	Abort(err error)
}

// A Crew owns a run's sessions and what they share. It is safe for concurrent use.
type Crew struct {
	run     Run
	prices  Prices
	archive *archive
	pool    *adapter.Pool
	idle    *idlePool
	mirrors remoteshell.Mirrors
	gauge   quota.Gauge
	// landing stands for the homes of CLIs on other machines: their conversations pass through it.
	landing string
	sent    sync.Map // the programs that the user knows to have been sent

	mu      sync.Mutex
	open    map[*Session]bool
	gateway *gateway.Gateway // nil until a session needs it
}

// NewCrew returns a crew whose conversations are kept, masked, in epicDir. Those
// that it goes on with are sought in the folders of the earlier epics, newest first.
func NewCrew(run Run, pool *adapter.Pool, epicDir string, earlier []string, prices Prices, sealer *secret.Sealer) *Crew {
	temporary, _ := paths.Machine() // the run has checked it
	return &Crew{landing: filepath.Join(temporary, "landing-"+filepath.Base(epicDir)), run: run, pool: pool, idle: newIdlePool(), prices: prices, archive: newArchive(run, epicDir, earlier, sealer), open: map[*Session]bool{}}
}

// NewSession returns a conversation that goes on from past, which may be zero.
// Nothing starts until its first turn.
func (c *Crew) NewSession(id string, lineup Lineup, env *environment.Environment, placement Placement, past Past) (*Session, error) {
	s := &Session{crew: c, run: c.run, places: lineup.All(), chain: lineup.Chain, env: env, id: id, placement: placement, on: cmp.Or(placement.Near, env.Machine)}
	if s.far, _ = s.on.(machine.Remote); s.far != nil {
		for i := range s.places {
			s.places[i].Account = s.places[i].Abroad
		}
	}
	at := past.placeAmong(s.places)
	if listing := s.places[at].Adapter; past.Parent.ID != "" && !listing.Manifest.Can(plugin.CanFork) {
		return nil, failure.New(failure.Unsupported, "%s cannot fork a conversation; start a new session, or give role %s another CLI", listing.Name, lineup.Role)
	}
	s.settleAt(at, past)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[s] = true
	return s, nil
}

func (c *Crew) sessions() []*Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.open))
}

func (c *Crew) forget(s *Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, s)
}

// Close ends every CLI, then moves the conversations into the epic.
// No turn may be running.
func (c *Crew) Close() {
	var closing sync.WaitGroup
	for _, s := range c.sessions() {
		closing.Go(s.Close)
	}
	closing.Wait()
	c.mirrors.Close()
	if c.gateway != nil {
		c.gateway.Close()
	}
	if c.archive.collect() {
		_ = os.RemoveAll(c.landing) // only empty folders are left
	}
}

// Halt ends every CLI now, without the time that an interrupted one is given.
func (c *Crew) Halt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.open {
		go func() {
			for _, p := range s.running() {
				go p.Stop()
			}
		}()
	}
}
