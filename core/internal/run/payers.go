package run

import (
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent"
)

// whoPays returns the note that names what each role spends, or none if no role has a model.
// Roles that spend the same are named together.
func (r *Run) whoPays() []string {
	var chains []string
	roles := map[string][]string{}
	for _, lineup := range r.agents {
		var payers []string
		for _, a := range lineup.All() {
			if !a.Adapter.Manifest.Modelless {
				payers = append(payers, r.payerOf(a))
			}
		}
		chain := strings.Join(slices.Compact(payers), ", then ")
		if chain != "" && roles[chain] == nil {
			chains = append(chains, chain)
		}
		roles[chain] = append(roles[chain], lineup.Role)
	}
	if len(chains) == 0 {
		return nil
	}
	for i, chain := range chains {
		chains[i] = fmt.Sprintf("for %s: %s", strings.Join(roles[chain], ", "), chain)
	}
	return []string{"who pays " + strings.Join(chains, "; ")}
}

// payerOf adds the payer on other machines, where that differs. Only a session knows where its CLI runs.
func (r *Run) payerOf(a agent.Agent) string {
	here := a.Account.Payer(a.Adapter).Words
	if !r.abroad {
		return here
	}
	there := "that machine's own sign-in"
	if a.Abroad.Name != "" {
		there = a.Abroad.Payer(a.Adapter).Words
	}
	if there == here {
		return here
	}
	return fmt.Sprintf("%s (where %s runs on another machine, %s)", here, a.Adapter.Name, there)
}
