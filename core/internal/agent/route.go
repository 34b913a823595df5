package agent

import (
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// openRoute leads the CLI through the gateway, if its account has a key to keep
// from it. The route closes when the session disconnects.
func (s *Session) openRoute() (endpoint plugin.Endpoint, err error) {
	if !s.agent.Gated() {
		return endpoint, nil
	}
	if err := s.agent.Adapter.Manifest.CheckRivals(s.home); err != nil {
		return endpoint, failure.New(failure.Unsupported, "%v", err)
	}
	gate, err := s.crew.gate()
	if err != nil {
		return endpoint, err
	}
	endpoint, release := gate.Open(s.routeTo(*s.agent.Account.Upstream))
	s.gateAddr, s.releases = gate.Addr(), append(s.releases, release)
	return endpoint, nil
}

// routeTo returns a route that the session's turns pay for.
func (s *Session) routeTo(server gateway.Upstream) gateway.Route {
	seat := s.seat()
	return gateway.Route{
		Dialect: s.agent.Adapter.Manifest.Dialect, Upstream: server,
		Admit:     func() error { return s.admit(seat) },
		Spend:     s.counted,
		Uncounted: s.uncounted,
		Failed:    func(why *failure.Error) { s.refused(seat, why) },
	}
}

// admit lets a request through only where it can be paid for.
func (s *Session) admit(seat quota.Seat) error {
	t := s.currentTurn()
	if t == nil {
		return failure.New(failure.Denied, "the session has no turn running")
	}
	if err := t.meter.Halted(); err != nil {
		return err
	}
	var why error
	// A CLI's own word on the cost may come only at the turn's end, which is too late for a hard budget.
	// A relayed CLI is judged at the turn's end, as one that goes direct is.
	if caps, hard := t.meter.CapsCost(); caps && s.agent.Gated() && (hard || !s.agent.Adapter.Manifest.Can(plugin.CanPrice)) {
		s.locked(func() {
			if t.missed {
				why = s.countless()
			} else if unpriced := s.unpriced(t.counted); unpriced != nil {
				why = unpriced
			}
		})
	}
	if why == nil {
		why = s.heldBack(t, seat)
	}
	if why == nil {
		s.locked(func() { t.activity.requested = true })
		return nil
	}
	s.locked(func() { t.cut(why) })
	return why
}

// gate returns the run's gateway, which starts at its first use.
func (c *Crew) gate() (_ *gateway.Gateway, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gateway == nil {
		c.gateway, err = gateway.Start()
	}
	return c.gateway, err
}
