package progress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/record/event"
)

// Count abbreviates a number of tokens: 999, 1.2k, 1.25M.
func Count(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950: // from here on it would round to 1000.0k
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.2fM", float64(n)/1e6)
	}
}

// Money writes US dollars with as many decimals as matter at that size.
func Money(dollars float64) string {
	switch {
	case dollars >= 99.995:
		return fmt.Sprintf("$%.0f", dollars)
	case dollars >= 0.00995:
		return fmt.Sprintf("$%.2f", dollars)
	default:
		return fmt.Sprintf("$%.4f", dollars)
	}
}

// Elapsed writes a length of time: 74s, 12m05s, 8h02m.
func Elapsed(d time.Duration) string {
	seconds := int64(max(d, 0).Round(time.Second) / time.Second)
	switch {
	case seconds < 120:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
}

// Seconds is [Elapsed] for the seconds that events and records hold.
func Seconds(seconds float64) string {
	return Elapsed(time.Duration(seconds * float64(time.Second)))
}

// spending writes what was used. Its input counts cached tokens too, since
// without them a long conversation seems to have read almost nothing.
func spending(usage *event.Usage) string {
	cost := ""
	if usage.Cost != nil {
		cost = Money(*usage.Cost)
	}
	return Dotted("input "+Count(usage.Input+usage.CacheRead+usage.CacheWrite), "output "+Count(usage.Output), cost)
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), " · ")
}

// Headroom describes what is left of a subscription, such as "5h 62% left, week 9% left, seen 3m ago". It is "" if nothing is known.
func Headroom(reading quota.Reading, now time.Time) string {
	if len(reading.Windows) == 0 {
		return ""
	}
	var parts []string
	for _, w := range reading.Windows {
		parts = append(parts, w.Name+" "+quota.Percent(1-w.Used)+" left")
	}
	return strings.Join(parts, ", ") + ", seen " + Elapsed(reading.Age(now)) + " ago"
}
