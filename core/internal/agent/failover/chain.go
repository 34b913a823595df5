// Package failover decides what follows a failed turn: a retry, another place,
// a wait for a limit to lift, or the end. A place is a CLI, an account and a model.
package failover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
)

// A Chain is the places that may take a role's turns, in the order of preference.
type Chain struct {
	Places    []spec.Agent
	Consumers []quota.Consumer    // one for each place, for the caller to fill in
	rules     []settings.Fallback // one for each place
}

// ChainFor returns first with its fallbacks: those from --fallback if there are any, else
// those of the settings. Other accounts of its CLI come before other CLIs, since they
// keep the conversation. Name every CLI as its adapter does, not by an alias.
func ChainFor(first spec.Agent, rules []settings.Fallback, flagged []spec.Agent) Chain {
	if len(flagged) == 0 {
		flagged = ruleFor(first, rules).To
	}
	var own, others []spec.Agent
	for _, place := range slices.Concat([]spec.Agent{first}, flagged) {
		place.Role = first.Role
		list := &others
		if place.CLI == first.CLI {
			list = &own
			place.Model = cmp.Or(place.Model, first.Model)
			place.Effort = cmp.Or(place.Effort, first.Effort)
		}
		if !slices.ContainsFunc(*list, func(known spec.Agent) bool { return nameOf(known) == nameOf(place) }) {
			*list = append(*list, place)
		}
	}
	chain := Chain{Places: slices.Concat(own, others)}
	for _, place := range chain.Places {
		chain.rules = append(chain.rules, ruleFor(place, rules))
	}
	return chain
}

// ruleFor prefers a rule that names the model to one that names none.
func ruleFor(place spec.Agent, rules []settings.Fallback) settings.Fallback {
	anyModel := place
	anyModel.Model = ""
	for _, name := range []string{nameOf(place), nameOf(anyModel)} {
		if i := slices.IndexFunc(rules, func(rule settings.Fallback) bool { return nameOf(rule.Place) == name }); i >= 0 {
			return rules[i]
		}
	}
	return settings.Fallback{}
}

// nameOf spells a place without its role and effort.
func nameOf(place spec.Agent) string {
	if place.Account == "local" {
		place.Account = ""
	}
	return strings.TrimSuffix(spec.Agent{CLI: place.CLI, Account: place.Account}.String()+"/"+place.Model, "/")
}

// ParseFlags reads each value of --fallback as [role=]place[,place]..., and
// returns the places by role. The role "" stands for every role not named.
func ParseFlags(lists []string) (map[string][]spec.Agent, error) {
	places := map[string][]spec.Agent{}
	for _, list := range lists {
		role := ""
		for item := range strings.SplitSeq(list, ",") {
			if key, rest, named := strings.Cut(strings.TrimSpace(item), "="); named && spec.IsKey(key) {
				role, item = key, rest
			}
			place, err := spec.ParseAgent(role, item)
			if err != nil {
				return nil, fmt.Errorf("--fallback %.200q: %w", list, err)
			}
			places[role] = append(places[role], place)
		}
	}
	return places, nil
}
