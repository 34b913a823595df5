package agent

import (
	"context"
	"sync"
	"sync/atomic"

	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/agent/toolfence"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// A Session is one conversation with an agent. It outlives any one process of
// the CLI or the adapter. Its turns must not overlap. Between them, the crew's
// idle pool may disconnect it.
type Session struct {
	crew      *Crew
	run       Run // the crew's, or one that hears nothing of a side question
	env       *environment.Environment
	placement Placement
	on        machine.Machine // the CLI's
	far       machine.Remote  // the same, unless that is this one
	id        string          // the same in a resumed run
	places    []Agent
	chain     failover.Chain

	files     *files            // of wire
	berth     berth             // likewise
	tools     *toolfence.Fence  // likewise, if its CLI has one
	releases  []func()          // of what wire is lent at the gateway
	servers   []machine.Process // the MCP servers that were started for wire
	gateAddr  string
	skillList string // for the next prompt, if the CLI cannot find skills itself
	answered  bool   // some turn ended well, so there is a history to lose

	watch     atomic.Pointer[environment.Watch] // of the latest CLI process
	usedTools atomic.Bool                       // since wire was opened, so the agent may have left a job running
	unstarted sync.Map                          // the names of the MCP servers that the user has been told of

	// mu guards the fields below, which the adapter's and the gateway's reports touch.
	// The first five change only while neither is connected.
	mu        sync.Mutex
	at        int // in places
	agent     Agent
	home      string              // the CLI's, or what stands for it here
	parent    Conversation        // zero unless this is a fork
	wire      *client.Session     // nil before the first turn
	tether    *remoteshell.Tether // of wire, if it has one
	kit       Kit                 // of wire
	own       Conversation        // zero until the CLI has named it
	turn      *turn               // nil between turns
	last      *turn               // pays for a request that outlasts it
	processes []*cliProcess
	// uninformed is set until the CLI has been told of the turns that another took.
	uninformed bool
	paid       bool // the vendor bills its requests on top of the plan
}

// converse gives the CLI one prompt, on a new process if the last one is gone.
func (s *Session) converse(ctx context.Context, t *turn, prompt plugin.Turn) (plugin.Answer, error) {
	_, isGoal := prompt.Goal() // whose words must come first
	resumed := !isGoal && t.heardIn != "" && t.heardIn == s.ID()
	if s.uninformed && !isGoal {
		prompt.Prompt = t.transcript.before(prompt.Prompt)
	}
	first := prompt
	if resumed {
		first.Prompt = goOn
	}
	answer, err := s.attempt(ctx, t, first)
	if failure.KindOf(err) == failure.Lost && !s.answered && s.ID() != "" {
		// The CLI died before it had saved anything, so starting afresh loses nothing.
		s.disconnect()
		s.locked(func() { s.own = Conversation{} })
		answer, err = s.attempt(ctx, t, prompt)
	}
	if err != nil {
		if s.wire == nil {
			s.disconnect() // what was set up for a CLI that never started
		}
		return answer, err
	}
	if s.answered = true; s.uninformed {
		s.locked(func() { s.uninformed = isGoal })
		if own := s.past().Own; own.ID != "" {
			t.identified(own)
		}
	}
	return answer, nil
}

func (s *Session) attempt(ctx context.Context, t *turn, prompt plugin.Turn) (plugin.Answer, error) {
	if s.wire == nil || !s.wire.Usable() || s.drops() != s.berth.drops || s.tied().Stale() {
		s.disconnect()
		if err := s.connect(ctx); err != nil {
			return plugin.Answer{}, err
		}
	}
	if err := s.tied().Settle(ctx); err != nil {
		return plugin.Answer{}, err
	}
	prompt.Prompt += s.skillList
	answer, err := s.wire.Turn(ctx, prompt)
	if err == nil {
		err = s.checkAsked(t, answer)
	}
	if err == nil {
		s.skillList = ""
	}
	return answer, s.sendEdits(ctx, err)
}

func (s *Session) connect(ctx context.Context) error {
	listing := s.agent.Adapter
	from, fork := s.source()
	if from.ID != "" && !fork && !listing.Manifest.Can(plugin.CanResume) {
		return failure.New(failure.Lost, "%s has ended and cannot resume a conversation; start a new session", listing.Name)
	}
	if from.ID != "" {
		if err := s.crew.archive.restore(listing.Manifest, from, s.home); err != nil {
			return err
		}
	}
	running, err := s.crew.pool.Get(ctx, listing)
	if err != nil {
		return err
	}
	if err := s.findBerth(ctx, from); err != nil {
		return err
	}
	scratch, err := s.on.PrivateDir(ctx)
	if err != nil {
		return err
	}
	s.files = &files{on: s.on, scratch: scratch, query: machine.LogQuery{Home: s.berth.home, ID: from.ID, Sessions: listing.Manifest.Sessions}}
	s.onLink(func() { _ = machine.RemoveAll(s.on, scratch) }) // or it goes with the run
	endpoint, err := s.openRoute()
	if err != nil {
		return err
	}
	workdir, err := s.workdir(ctx)
	if err != nil {
		return err
	}
	account := s.agent.Account
	spec := plugin.Spec{
		Name: listing.Name, Program: s.berth.program,
		Model: s.agent.Model, Effort: s.agent.Effort, Workdir: workdir, Home: s.berth.home,
		Resume: from.ID, Fork: fork, Root: s.berth.root, Fenced: s.env.Site != nil,
		Endpoint: endpoint, Account: s.agent.Provider() != "", Variables: account.Variables, DisallowedTools: account.DisallowedTools,
	}
	if err := s.hand(&spec); err != nil {
		return err
	}
	if err := s.relayServers(ctx, &spec); err != nil {
		return err
	}
	if err := s.forwardGate(ctx, &spec); err != nil {
		return err
	}
	if err := s.openRelays(ctx, &spec); err != nil {
		return err
	}
	if err := s.tie(ctx, &spec); err != nil {
		return err
	}
	if err := s.guardTools(ctx, &spec); err != nil {
		return err
	}
	wire, err := running.Open(spec, host{s, s.files})
	s.locked(func() { s.wire = wire })
	return err
}

func (s *Session) disconnect() {
	if s.wire != nil {
		s.wire.Close()
		s.locked(func() { s.wire = nil })
		s.fetchConversation()
	}
	for _, release := range s.releases {
		release()
	}
	s.releases, s.servers, s.gateAddr = nil, nil, ""
	s.usedTools.Store(false)
}

// ID returns the CLI's name for the conversation, or "" until it has given one.
func (s *Session) ID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own.ID
}

func (s *Session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Close ends the CLI and waits for it.
func (s *Session) Close() {
	s.crew.idle.claim(s)
	s.disconnect()
	s.crew.forget(s)
	s.vacate()
}
