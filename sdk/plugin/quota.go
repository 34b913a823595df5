package plugin

import "time"

// Week is the length of the window that a quota budget counts in.
const Week = 7 * 24 * time.Hour

// A Quota is how much of a subscription its account has used.
type Quota struct {
	// Windows may be only some of the plan's. The host keeps what it knew of the others.
	Windows []Window
	// Paid says that the plan is used up, and that the vendor now bills each request on top of it.
	Paid bool
}

// A Window is one limit of a plan.
type Window struct {
	Length time.Duration
	// Family, unless "", is a word in the name of each model that the window counts, such as "opus".
	Family  string
	Used    float64   // from 0 to 1
	ResetAt time.Time // zero if unknown
}
