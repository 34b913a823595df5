package progress

import (
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
)

// Headroom spells what is left of a subscription, such as "5h 62% left, week 9% left, seen 3m ago". It is "" if nothing is known.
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
