package quota

import (
	"regexp"
	"strings"
	"sync"
	"time"
)

// LongestWait is the furthest ahead that a reset is plausible, since quotas last a month at most.
const LongestWait = 32 * 24 * time.Hour

// Believed returns a reset, or the zero time if it has passed or is too far ahead.
func Believed(reset, now time.Time) time.Time {
	if !reset.After(now) || reset.Sub(now) > LongestWait {
		return time.Time{}
	}
	return reset
}

// A wording is one way in which a message names a reset.
type wording struct {
	pattern *regexp.Regexp // its groups, joined by spaces, are what read gets
	read    func(text string, now time.Time) time.Time
}

var wordings = sync.OnceValue(func() []wording {
	const clock = `(\d{1,2}:\d\d [AP]M)`
	return []wording{
		// Z.AI gives the time in Beijing, and does not say so.
		{regexp.MustCompile(`(?:limit will reset at|限额将在) (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)`), dated(time.DateTime, time.FixedZone("", 8*60*60), 0)},
		{regexp.MustCompile(`regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC`), dated("2006-01-02 15:04", time.UTC, 0)},
		// A CLI's own message gives this machine's time without the seconds, so a minute is added.
		{regexp.MustCompile(`[Tt]ry again at ([A-Z][a-z]{2} \d{1,2})[a-z]{2}, (\d{4}) ` + clock), dated("Jan 2 2006 3:04 PM", time.Local, time.Minute)},
		{regexp.MustCompile(`[Tt]ry again at ` + clock), func(text string, now time.Time) time.Time {
			return dated("2006-01-02 3:04 PM", time.Local, time.Minute)(now.Local().Format(time.DateOnly)+" "+text, now)
		}},
		{regexp.MustCompile(`(?:[Tt]ry again|[Rr]etry) in ((?:[\d.]+(?:ms|h|m|s))+)\b`), func(text string, now time.Time) time.Time {
			wait, _ := time.ParseDuration(text) // an error gives now, which Believed discards
			return now.Add(wait)
		}},
	}
})

// dated returns a reader of dates in one layout and zone, which adds slack to each.
func dated(layout string, zone *time.Location, slack time.Duration) func(string, time.Time) time.Time {
	return func(text string, _ time.Time) time.Time {
		at, _ := time.ParseInLocation(layout, text, zone) // an error gives the zero time, which Believed discards
		return at.Add(slack)
	}
}

// ResetIn returns the reset that a limit's message names, or the zero time.
func ResetIn(message string, now time.Time) time.Time {
	for _, w := range wordings() {
		if found := w.pattern.FindStringSubmatch(message); found != nil {
			return Believed(w.read(strings.Join(found[1:], " "), now), now)
		}
	}
	return time.Time{}
}

// When formats a reset in local time. It adds the date if the weekday alone would be ambiguous.
func When(reset time.Time) string {
	if time.Until(reset) > 5*24*time.Hour {
		return reset.Local().Format("Mon Jan 2 15:04:05")
	}
	return reset.Local().Format("Mon 15:04:05")
}
