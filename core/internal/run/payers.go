package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/record/event"
)

// tellWhoPays names what each role spends, unless none has a model. Roles that spend the same are
// named together. It is a notice, since `hmz exec --json` leaves notes out.
func (r *Run) tellWhoPays(stream *stream) {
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
		return
	}
	for i, chain := range chains {
		chains[i] = fmt.Sprintf("for %s: %s", strings.Join(roles[chain], ", "), chain)
	}
	stream.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: "who pays " + strings.Join(chains, "; ")})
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
