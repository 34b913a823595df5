package event

import (
	"cmp"
	"slices"
)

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
