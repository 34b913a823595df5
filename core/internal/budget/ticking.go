package budget

// Ticking reports whether the clock is running.
func (m *Meter) Ticking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running
}

// OnSwitch has tell called whenever the clock starts or stops. It must not use the meter.
func (m *Meter) OnSwitch(tell func()) { m.change(func() { m.switched = tell }) }
