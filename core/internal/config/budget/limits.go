// Package budget reads the limits of a run or a turn and counts what is spent
// against them.
package budget

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Limits caps a run or a turn. A nil field is no limit.
type Limits struct {
	Duration     *time.Duration
	Cost         *float64 // US dollars; may be +Inf
	OutputTokens *int64
	// Quota is the share of a subscription's weekly window that may be used, from 0 to 1.
	Quota *float64
	// Reserve is the share of each window to leave unused. It makes a turn wait, and ends nothing.
	Reserve *float64
	// Hard cuts off the turn in flight. Otherwise that turn finishes and the
	// next is refused. Users spell it graceful=false.
	Hard bool
}

// Any reports whether a limit is set that can end a run.
func (l Limits) Any() bool {
	return l.Duration != nil || l.Cost != nil || l.OutputTokens != nil || l.Quota != nil
}

// Gauged reports whether the limits depend on a subscription's reports of its use.
func (l Limits) Gauged() bool { return l.Quota != nil || l.Reserve != nil && *l.Reserve > 0 }

// CapsCost reports whether the cost has a finite limit.
func (l Limits) CapsCost() bool { return l.Cost != nil && !math.IsInf(*l.Cost, 1) }

// Nothing reports whether a limit is zero, so that nothing may be spent.
func (l Limits) Nothing() bool {
	return isZero(l.Duration) || isZero(l.Cost) || isZero(l.OutputTokens) || isZero(l.Quota)
}

func isZero[T time.Duration | float64 | int64](limit *T) bool { return limit != nil && *limit == 0 }

// String describes the limits to a person: "1h30m, $5, 200k output tokens".
func (l Limits) String() string {
	if !l.Any() && l.Reserve == nil {
		return "no limit"
	}
	var parts []string
	if l.Duration != nil {
		days, rest := spell(*l.Duration)
		parts = append(parts, days+rest)
	}
	if l.Cost != nil && math.IsInf(*l.Cost, 1) {
		parts = append(parts, "any cost")
	} else if l.Cost != nil {
		parts = append(parts, "$"+strconv.FormatFloat(*l.Cost, 'f', -1, 64))
	}
	if l.OutputTokens != nil {
		parts = append(parts, spellTokens(*l.OutputTokens)+" output tokens")
	}
	if l.Quota != nil {
		parts = append(parts, spellPercent(l.Quota)+" of the weekly quota")
	}
	if l.Reserve != nil {
		parts = append(parts, spellPercent(l.Reserve)+" in reserve")
	}
	if l.Hard {
		parts = append(parts, "not graceful")
	}
	return strings.Join(parts, ", ")
}

// spellPercent returns "" for no limit.
func spellPercent(share *float64) string {
	if share == nil {
		return ""
	}
	return Decimal(strconv.FormatFloat(math.Round(*share*1e8)/1e6, 'f', -1, 64)) + "%"
}

func spellTokens(n int64) string {
	switch {
	case n > 0 && n%1e6 == 0:
		return fmt.Sprintf("%dM", n/1e6)
	case n > 0 && n%1e3 == 0:
		return fmt.Sprintf("%dk", n/1e3)
	}
	return strconv.FormatInt(n, 10)
}

// MarshalJSON writes the budget object of epic.jsonl. An unset limit is null,
// a duration is ISO 8601 and an infinite cost is "Infinity". A quota or a
// reserve is there only if it is set, as a percentage.
func (l Limits) MarshalJSON() ([]byte, error) {
	record := struct {
		Duration     any    `json:"duration"`
		Cost         any    `json:"cost"`
		OutputTokens *int64 `json:"output_tokens"`
		Quota        string `json:"quota,omitempty"`
		Reserve      string `json:"reserve,omitempty"`
		Graceful     bool   `json:"graceful"`
	}{Cost: l.Cost, OutputTokens: l.OutputTokens, Quota: spellPercent(l.Quota), Reserve: spellPercent(l.Reserve), Graceful: !l.Hard}
	if l.Duration != nil {
		days, rest := spell(*l.Duration)
		record.Duration = strings.ToUpper(strings.TrimSuffix("p"+days+"t"+rest, "t"))
	}
	if l.Cost != nil && math.IsInf(*l.Cost, 1) {
		record.Cost = "Infinity"
	}
	return json.Marshal(record)
}

// UnmarshalJSON reads what MarshalJSON writes, and any other value that
// [Limits.Set] takes, such as a duration in seconds. It skips unknown keys.
func (l *Limits) UnmarshalJSON(data []byte) error {
	var record map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&record); err != nil {
		return err
	}
	var read Limits
	for _, key := range Keys() {
		if value := record[key]; value != nil {
			if err := read.Set(key, Decimal(fmt.Sprint(value))); err != nil {
				return err
			}
		}
	}
	*l = read
	return nil
}

// spell splits d into whole days and the rest, as in "2d" and "1h30m". Either
// may be empty, but not both.
func spell(d time.Duration) (days, rest string) {
	count := func(n time.Duration, letter string) string {
		if n == 0 {
			return ""
		}
		return strconv.FormatInt(int64(n), 10) + letter
	}
	rest = count(d%day/time.Hour, "h") + count(d%time.Hour/time.Minute, "m")
	if seconds := d % time.Minute; seconds != 0 || d == 0 {
		rest += strconv.FormatFloat(float64(seconds)/float64(time.Second), 'f', -1, 64) + "s"
	}
	return count(d/day, "d"), rest
}
