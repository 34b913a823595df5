package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/apiusage"
)

// A ledger adds up a turn's usage. The stream gives a running count, with the
// terms of each request and no cost. Each result then gives the sums and the cost
// of each model, with the requests that were not streamed.
type ledger struct {
	settled []plugin.Usage  // by results
	running []plugin.Usage  // since the last result
	request apiusage.Answer // the one being streamed
}

// apiUsage is a usage object as the server sent it.
type apiUsage struct{ json.RawMessage }

func (u apiUsage) of(model string) apiusage.Answer {
	answer := apiusage.Answer{Dialect: plugin.AnthropicMessages, Model: model}
	answer.Read(u.RawMessage)
	return answer
}

// open starts to follow a request. It first counts one that broke off, since its input has been paid for.
func (l *ledger) open(request apiusage.Answer) {
	l.note(l.request)
	l.request = request
}

func (l *ledger) close(final apiUsage) {
	l.request.Read(final.RawMessage)
	l.open(apiusage.Answer{})
}

func (l *ledger) note(request apiusage.Answer) { l.running = add(l.running, request.Usage()...) }

func (l *ledger) settle(sums []plugin.Usage) {
	l.open(apiusage.Answer{})
	for _, sum := range sums {
		l.settled = add(l.settled, itemize(sum, l.running)...)
	}
	for _, used := range l.running {
		if used.Unknown != "" {
			l.settled = add(l.settled, used)
		}
	}
	l.running = nil
}

// itemize divides a model's sum into the streamed requests, which keep their terms, and the rest.
func itemize(sum plugin.Usage, streamed []plugin.Usage) (items []plugin.Usage) {
	for _, used := range streamed {
		if used.Model != sum.Model || used.IsEmpty() {
			continue
		}
		if sum.Cost != nil {
			used.Cost = new(0.0)
		}
		items = append(items, used)
		sum = sum.Combine(used, func(all, part int64) int64 { return max(0, all-part) })
	}
	if sum.IsEmpty() && len(items) > 0 {
		items[0].Cost = sum.Cost
		return items
	}
	return append(items, sum)
}

func (l *ledger) total() []plugin.Usage {
	return slices.Concat(l.settled, add(slices.Clone(l.running), l.request.Usage()...))
}

// add is [plugin.AddUsage] for several parts. It leaves out a model that used nothing.
func add(sums []plugin.Usage, parts ...plugin.Usage) []plugin.Usage {
	for _, part := range parts {
		if part != (plugin.Usage{Model: part.Model}) {
			sums = plugin.AddUsage(sums, part)
		}
	}
	return sums
}

func (t tokens) of(model string) plugin.Usage {
	return plugin.Usage{Model: model, Input: t.Input, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite}
}

// onWire returns a model's name as its server knows it.
func onWire(model string) string { return strings.TrimSuffix(model, "[1m]") }

// usage returns what a result alone consumed. Its total_cost_usd and modelUsage
// are no use for that: they run on across turns, resumes and forks.
func (l *line) usage(mainModel string) []plugin.Usage {
	if l.ByModel == nil {
		return []plugin.Usage{l.Usage.of(onWire(mainModel))}
	}
	var all []plugin.Usage
	for _, model := range slices.Sorted(maps.Keys(l.ByModel)) {
		used := l.ByModel[model]
		if used.CostBasis == "unknown" { // claude charged another model's price
			used.Cost = nil
		}
		all = plugin.AddUsage(all, plugin.Usage{
			Model: onWire(model), Input: used.Input, Output: used.Output, CacheRead: used.CacheRead, CacheWrite: used.CacheWrite,
			CacheWriteHour: used.HourWrite, Reasoning: used.Thinking, Searches: used.Searches, Cost: used.Cost,
		})
	}
	return all
}
