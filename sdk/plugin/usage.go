package plugin

import "slices"

// Usage is what one model consumed in one turn.
type Usage struct {
	Model      string
	Input      int64 // without the cached tokens
	Output     int64 // with Reasoning
	CacheRead  int64
	CacheWrite int64
	Reasoning  int64
	Cost       *float64 // US dollars, if the CLI says
}

// AddUsage adds one request's usage to sums, which has an entry for each model,
// as [Host.Spend] wants. An entry's cost is known only if each request's was.
func AddUsage(sums []Usage, request Usage) []Usage {
	i := slices.IndexFunc(sums, func(sum Usage) bool { return sum.Model == request.Model })
	if i < 0 {
		return append(sums, request)
	}
	before := sums[i]
	sums[i] = Usage{
		Model: request.Model, Input: before.Input + request.Input, Output: before.Output + request.Output,
		CacheRead: before.CacheRead + request.CacheRead, CacheWrite: before.CacheWrite + request.CacheWrite,
		Reasoning: before.Reasoning + request.Reasoning,
	}
	if before.Cost != nil && request.Cost != nil {
		sums[i].Cost = new(*before.Cost + *request.Cost)
	}
	return sums
}
