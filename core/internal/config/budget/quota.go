package budget

// AddQuota counts a share of a subscription's weekly window as used.
func (m *Meter) AddQuota(share float64) {
	if share <= 0 {
		return
	}
	m.each(func(m *Meter) { m.change(func() { m.quota += share }) })
	m.Add(0, 0) // which checks the limits, and tells the watchers
}

// CapsQuota reports whether this meter or one above it limits the share of the weekly window.
func (m *Meter) CapsQuota() (caps bool) {
	m.each(func(m *Meter) { caps = caps || m.limits.Quota != nil })
	return caps
}

// Reserve returns the largest share that this meter or one above it leaves unused.
func (m *Meter) Reserve() (share float64) {
	m.each(func(m *Meter) {
		if m.limits.Reserve != nil {
			share = max(share, *m.limits.Reserve)
		}
	})
	return share
}
