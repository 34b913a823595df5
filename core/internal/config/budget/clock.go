package budget

import "time"

// Stop stops the meter's clock for good.
func (m *Meter) Stop() { m.change(func() { m.stopped = true }) }

// Work counts one effect as under way, here and above.
func (m *Meter) Work() (done func()) { return m.count(func(m *Meter) *int { return &m.working }) }

// Pause counts one effect as waiting for a person. A clock stands while all the
// effects under it do.
func (m *Meter) Pause() (resume func()) { return m.count(func(m *Meter) *int { return &m.waiting }) }

// Delegate is Pause for the meters above: another effect now does this one's work, or its waiting.
func (m *Meter) Delegate() (resume func()) { return m.parent.Pause() }

func (m *Meter) count(counter func(*Meter) *int) (undo func()) {
	add := func(n int) { m.each(func(m *Meter) { m.change(func() { *counter(m) += n }) }) }
	add(1)
	return func() { add(-1) }
}

// change applies edit between two stretches of time, and sets the clock to match.
func (m *Meter) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.elapsed, m.since = m.elapsedLocked(), time.Now()
	edit()
	was := m.running
	if m.running = !m.stopped && (m.waiting == 0 || m.waiting < m.working); m.running != was && m.switched != nil {
		m.switched()
	}
	if m.alarm != nil {
		m.alarm.Stop()
	}
	if m.running && m.limits.Duration != nil {
		m.alarm = time.AfterFunc(*m.limits.Duration-m.elapsed, func() { m.add(0, 0) })
	}
}

// Deadline returns when the first time limit, here or above, runs out if no clock is paused. It is zero if there is none.
func (m *Meter) Deadline() (first time.Time) {
	m.each(func(m *Meter) {
		if m.limits.Duration == nil {
			return
		}
		if at := time.Now().Add(*m.limits.Duration - m.Elapsed()); first.IsZero() || at.Before(first) {
			first = at
		}
	})
	return first
}

// Elapsed returns the time counted so far.
func (m *Meter) Elapsed() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.elapsedLocked()
}

func (m *Meter) elapsedLocked() time.Duration {
	if !m.running {
		return m.elapsed
	}
	return m.elapsed + time.Since(m.since)
}

// Ticking reports whether the clock is running.
func (m *Meter) Ticking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running
}

// OnSwitch has tell called whenever the clock starts or stops. It must not use the meter.
func (m *Meter) OnSwitch(tell func()) { m.change(func() { m.switched = tell }) }
