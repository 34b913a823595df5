package event

import "maps"

// Add adds other to u. The cost stays known only while every part's is, but
// the zero Usage, which consumed nothing, changes nothing. Add replaces u's map,
// shares and cost, so copies of u and of other are not affected.
func (u *Usage) Add(other Usage) {
	switch {
	case other.isZero():
		return
	case other.Cost != nil && u.isZero():
		u.Cost = new(*other.Cost)
	case other.Cost != nil && u.Cost != nil:
		u.Cost = new(*u.Cost + *other.Cost)
	default:
		u.Cost = nil
	}
	u.Input += other.Input
	u.Output += other.Output
	u.CacheRead += other.CacheRead
	u.CacheWrite += other.CacheWrite
	u.Reasoning += other.Reasoning
	u.Shares = AddShares(u.Shares, other.Shares)
	if len(other.Tokens) > 0 {
		tokens := maps.Clone(other.Tokens)
		for model, count := range u.Tokens {
			tokens[model] += count
		}
		u.Tokens = tokens
	}
}

func (u *Usage) isZero() bool {
	return u.Cost == nil && len(u.Tokens) == 0 && u.Input|u.Output|u.CacheRead|u.CacheWrite|u.Reasoning == 0
}
