package event

import (
	"cmp"
	"maps"
	"slices"
)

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

// A Share is what one account spent on one model.
type Share struct {
	CLI     string `json:"cli"`
	Account string `json:"account"` // "" is the CLI's own sign-in
	Model   string `json:"model"`

	Input      int64    `json:"input"` // without the cached tokens
	Output     int64    `json:"output"`
	CacheRead  int64    `json:"cache_read,omitempty"`
	CacheWrite int64    `json:"cache_write,omitempty"`
	Cost       *float64 `json:"cost"` // US dollars; nil when unknown
}

// Tokens returns the sum of input, output and cached tokens.
func (s Share) Tokens() int64 { return s.Input + s.Output + s.CacheRead + s.CacheWrite }

func (s Share) compare(other Share) int {
	return cmp.Or(cmp.Compare(s.CLI, other.CLI), cmp.Compare(s.Account, other.Account), cmp.Compare(s.Model, other.Model))
}

// AddShares returns the sum of two lists, and changes neither. The first is
// sorted by CLI, account and model, and so is the sum.
func AddShares(shares, more []Share) []Share {
	sum := slices.Clone(shares)
	for _, share := range more {
		i, found := slices.BinarySearchFunc(sum, share, Share.compare)
		if found {
			sum[i] = sum[i].plus(share)
		} else {
			sum = slices.Insert(sum, i, share)
		}
	}
	return sum
}

func (s Share) plus(other Share) Share {
	s.Input += other.Input
	s.Output += other.Output
	s.CacheRead += other.CacheRead
	s.CacheWrite += other.CacheWrite
	if s.Cost != nil && other.Cost != nil {
		s.Cost = new(*s.Cost + *other.Cost)
	} else {
		s.Cost = nil
	}
	return s
}
