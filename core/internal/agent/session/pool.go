// Package session takes turns with agents. A [Session] is one conversation, and a [Pool] has
// those of a run. The rules here are the same for every CLI: metering, the watchdog,
// structured answers, failover, and going on after a CLI has died.
//
// A turn is one or more exchanges, since an answer that does not fit its schema is asked for
// again. An exchange is one or more tries, since a failed try may be repeated, or moved to a fallback.
package session

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Run is what sessions need of the run that they work in. It is called from
// many goroutines, and deals with its own errors.
type Run interface {
	archive.Reporter
	// NextStep numbers a turn.
	NextStep() int
	// Opened records a conversation.
	Opened(opened epic.Opened)
	// Ask shows the event, a question, and returns a person's answer or "".
	Ask(ctx context.Context, question event.Event, options []string) (string, error)
}

// Adapters starts adapters, as [adapter.Pool] does.
type Adapters interface {
	Connect(ctx context.Context, listing adapter.Listing) (adapter.Opener, error)
}

// services are what all the sessions of a pool use.
type services struct {
	run      Run
	adapters Adapters
	prices   Prices
	archive  *archive.Archive
	launcher launch.Launcher
	idle     *idlePool
	gauge    quota.Gauge
}

// record has the epic keep a conversation, and lists it there once.
func (s *services) record(agent launch.Agent, c archive.Conversation, harness, workdir string, in *epic.Call) {
	where, isNew := s.archive.Track(agent.Adapter.Manifest, c)
	if !isNew {
		return
	}
	opened := epic.Opened{Role: agent.Role, CLI: c.CLI, Account: agent.Provider(), Session: c.ID, Where: where, Home: c.Home, Harness: harness, Workdir: workdir, In: in}
	if len(c.Parents) > 0 {
		opened.Parent = c.Parents[0]
	}
	s.run.Opened(opened)
}

// A Pool owns a run's sessions and what they share. It is safe for concurrent use.
type Pool struct {
	shared *services
	open   sync.Map // has each open *Session as a key
}

// NewPool returns a pool whose conversations are kept, masked, in epicDir. A conversation
// that goes on from another run is sought in the earlier epics' folders, newest first.
func NewPool(run Run, adapters Adapters, epicDir string, earlier []string, prices Prices, sealer *secret.Sealer) *Pool {
	temporary, _ := paths.Machine() // the run has checked this folder
	return &Pool{shared: &services{
		run: run, adapters: adapters, prices: prices, idle: newIdlePool(),
		archive:  archive.New(run, epicDir, earlier, sealer),
		launcher: launch.Launcher{Staging: filepath.Join(temporary, "landing-"+filepath.Base(epicDir))},
	}}
}

// NewSession returns a session that goes on from past, which may be zero. Nothing starts until its first turn.
func (p *Pool) NewSession(id string, lineup launch.Lineup, env *environment.Environment, placement launch.Placement, past Past) (*Session, error) {
	s := &Session{shared: p.shared, run: p.shared.run, id: id, env: env, placement: placement, chain: lineup.Chain, cli: new(launch.CLI), inUse: p.inUse}
	s.forget = func() { p.open.Delete(s) }
	on := placement.Machine(env)
	for i, agent := range lineup.All() {
		if !on.IsLocal() {
			agent.Account = agent.Abroad
		}
		s.places = append(s.places, &place{Agent: agent, index: i, consumer: lineup.Chain.Consumers[i], home: p.shared.launcher.LocalHome(agent, on, env.Dir)})
	}
	first := s.places[past.firstAmong(lineup.All())]
	if past.Parent.ID != "" && !past.Moved && !first.can(plugin.CanFork) {
		return nil, failure.New(failure.Unsupported, "%s cannot fork a conversation; start a new session, or give role %s another CLI", first.Adapter.Name, lineup.Role)
	}
	s.moveTo(first, past)
	p.open.Store(s, true)
	return s, nil
}

// NewAside returns a session for a side question, forked from parent unless that is zero. It has
// none of the user's MCP servers, connectors or sidecars, and the run does not hear of its turns.
func (p *Pool) NewAside(id string, lineup launch.Lineup, env *environment.Environment, placement launch.Placement, parent archive.Conversation) (*Session, error) {
	placement.Sidecars = nil
	s, err := p.NewSession(id, lineup, env, placement, Past{Parent: parent})
	if err != nil {
		return nil, err
	}
	s.run = silentRun{}
	for _, at := range s.places {
		at.Servers = nil
		at.Consent.Connectors = false
	}
	return s, nil
}

// A silentRun ignores all that a side question's session reports.
type silentRun struct{ Run }

func (silentRun) Emit(...event.Event)                                        {}
func (silentRun) NextStep() int                                              { return 0 }
func (silentRun) Abort(error)                                                {}
func (silentRun) Ask(context.Context, event.Event, []string) (string, error) { return "", nil }

// Recover has the epic take a conversation that a killed run left in its CLI's
// home, even if no turn of this run goes on with it.
func (p *Pool) Recover(lineup launch.Lineup, left archive.Conversation) {
	agent := lineup.All()[Past{Own: left}.firstAmong(lineup.All())]
	manifest := agent.Adapter.Manifest
	if left.CLI != agent.Adapter.Name || !p.shared.archive.LeftInHome(manifest, left) {
		return
	}
	if err := p.shared.archive.Restore(manifest, left, left.Home); err == nil {
		p.shared.record(agent, left, "", "", nil)
	}
}

// inUse reports whether an open session is in the conversation with that id.
func (p *Pool) inUse(id string) bool {
	for s := range p.open.Range {
		if s.(*Session).ID() == id {
			return true
		}
	}
	return false
}

// Halt ends every CLI now, without the time that an interrupted one is given.
func (p *Pool) Halt() {
	for s := range p.open.Range {
		s.(*Session).launched().Stop()
	}
}

// Close ends every CLI, then moves the conversations into the epic. No turn may be running.
func (p *Pool) Close() {
	var closing sync.WaitGroup
	for s := range p.open.Range {
		closing.Go(s.(*Session).Close)
	}
	closing.Wait()
	p.shared.launcher.Close()
	if p.shared.archive.Collect() {
		_ = os.RemoveAll(p.shared.launcher.Staging) // only empty folders are left
	}
}
