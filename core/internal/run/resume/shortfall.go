package resume

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/calls"
)

// A Shortfall is a limit or a param that a run has used up, so that a resume must raise it.
type Shortfall struct {
	Param string `json:"param"` // such as budget.cost, or rounds
	Was   string `json:"was"`
	Spent string `json:"spent"`
}

// Shortfalls returns what a run has used up, as far as its last epic and its total tell.
func Shortfalls(last epic.Summary, total epic.Total) []Shortfall {
	spent := budget.Spent{Output: total.OutputTokens, Elapsed: time.Duration(total.Seconds * float64(time.Second))}
	if total.Cost != nil {
		spent.Cost = *total.Cost
	}
	if limit, _ := budget.SpentIn(last.Reason); limit == "quota" && last.Began.Budget.Quota != nil {
		spent.Quota = *last.Began.Budget.Quota // only the journal has the reading
	}
	return append(spentLimits(last.Began.Budget, spent), spentParams(last)...)
}

// spentLimits returns the limits under which a run that has spent so much gets no turn.
func spentLimits(limits budget.Limits, spent budget.Spent) []Shortfall {
	found := []Shortfall{}
	check := func(one budget.Limits, key, was, used string) {
		meter := budget.NewMeter(nil, "run", one)
		defer meter.Stop()
		meter.CarryOver(spent, nil)
		if meter.Check() != nil {
			found = append(found, Shortfall{spec.BudgetPrefix + key, was, used})
		}
	}
	if l := limits.Cost; l != nil {
		check(budget.Limits{Cost: l}, "cost", strconv.FormatFloat(*l, 'f', -1, 64), fmt.Sprintf("%.2f", spent.Cost))
	}
	if l := limits.Duration; l != nil {
		check(budget.Limits{Duration: l}, "duration", l.String(), spent.Elapsed.Round(time.Second).String())
	}
	if l := limits.OutputTokens; l != nil {
		check(budget.Limits{OutputTokens: l}, "output_tokens", strconv.FormatInt(*l, 10), strconv.FormatInt(spent.Output, 10))
	}
	if l := limits.Quota; l != nil {
		check(budget.Limits{Quota: l}, "quota", fmt.Sprintf("%.4g%%", *l*100), fmt.Sprintf("%.4g%%", spent.Quota*100))
	}
	return found
}

// spentParams returns the counts that a run's reason says are used up, as "not done after 3 round(s)" says of rounds=3.
func spentParams(s epic.Summary) (found []Shortfall) {
	for _, name := range slices.Sorted(maps.Keys(s.Began.Params)) {
		count, isNumber := s.Began.Params[name].(json.Number)
		if isNumber && strings.Contains(s.Reason, "after "+count.String()+" "+strings.TrimSuffix(name, "s")) {
			found = append(found, Shortfall{name, count.String(), count.String()})
		}
	}
	return found
}

// CheckUseful refuses a resume that would end at once, and says what to raise. limits is the resume's budget.
func (e *Earlier) CheckUseful(outlook journal.Outlook, limits budget.Limits) error {
	var short []Shortfall
	switch {
	case outlook.Live:
		if short = spentLimits(limits, calls.SpentIn(e.History)); len(short) == 0 {
			return nil
		}
	case outlook.Err == nil:
		return nil
	default:
		if short = spentParams(e.Summary); len(short) == 0 {
			return fmt.Errorf("a resume would end at once, as the run did (%.300s); change a param, or continue the run with a new task", e.Reason)
		}
	}
	var steps []string
	for _, s := range short {
		steps = append(steps, fmt.Sprintf("raise %s above %s", s.Param, s.Spent))
	}
	return fmt.Errorf("a resume would end at once, since what the run has spent stays spent; %s", strings.Join(steps, ", and "))
}
