package plugin

import (
	"slices"
	"time"
)

// Usage is what one model consumed, in one request or in several that were on the same terms.
type Usage struct {
	Model          string
	Input          int64 // without the cached tokens
	Output         int64 // with Reasoning
	CacheRead      int64
	CacheWrite     int64 // with CacheWriteHour
	CacheWriteHour int64 // written to be kept for an hour
	Reasoning      int64
	Searches       int64 // of the web, by the model's server
	// Cost is in US dollars, if the CLI says. The host adds up the entries of a
	// model, so one of them may have the whole figure and the others zero.
	Cost *float64

	// The terms change what a token costs. Each may be left out.

	Tier   string // the vendor's word for a speed, such as "fast", "priority" or "flex"
	Region string // where the model had to run, such as "us"
	Prompt int64  // the input of one request, with its cached tokens

	// Unknown names a field of usage that could not be read, for the host to
	// report. Such an entry has nothing else but its model.
	Unknown string
}

// Tokens returns the sum of input, output and cached tokens.
func (u Usage) Tokens() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// IsEmpty reports whether u has no count. It may still have a cost, or name an unknown field.
func (u Usage) IsEmpty() bool {
	return u.Input|u.Output|u.CacheRead|u.CacheWrite|u.CacheWriteHour|u.Reasoning|u.Searches == 0
}

// Combine returns u with each count replaced by what op makes of it and of other's.
func (u Usage) Combine(other Usage, op func(own, others int64) int64) Usage {
	u.Input = op(u.Input, other.Input)
	u.Output = op(u.Output, other.Output)
	u.CacheRead = op(u.CacheRead, other.CacheRead)
	u.CacheWrite = op(u.CacheWrite, other.CacheWrite)
	u.CacheWriteHour = op(u.CacheWriteHour, other.CacheWriteHour)
	u.Reasoning = op(u.Reasoning, other.Reasoning)
	u.Searches = op(u.Searches, other.Searches)
	return u
}

// pricedLike reports whether two entries have the same model and terms. It compares prompts in whole thousands, as vendors'
// tiers do, which bounds the entries of a turn.
func (u Usage) pricedLike(other Usage) bool {
	return u.Model == other.Model && u.Tier == other.Tier && u.Region == other.Region &&
		u.Unknown == other.Unknown && (u.Prompt+999)/1000 == (other.Prompt+999)/1000
}

// AddUsage adds one request's usage to sums, which has an entry for each model and
// its terms, as [Host.Spend] wants. An entry's cost is known only if each request's was.
func AddUsage(sums []Usage, request Usage) []Usage {
	i := slices.IndexFunc(sums, request.pricedLike)
	if i < 0 {
		return append(sums, request)
	}
	sum := sums[i].Combine(request, func(a, b int64) int64 { return a + b })
	sum.Prompt = max(sum.Prompt, request.Prompt)
	if sum.Cost != nil && request.Cost != nil {
		sum.Cost = new(*sum.Cost + *request.Cost)
	} else {
		sum.Cost = nil
	}
	sums[i] = sum
	return sums
}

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
