// Package when reads a moment in the near future, as a person types it.
package when

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/config/budget"
)

// furthest is how far ahead a moment may be. A later one is more likely a slip than a plan.
const furthest = 32 * 24 * time.Hour

var errUnreadable = errors.New(`that is not a time; write 23:00, 11pm, "tomorrow 06:30", "2030-12-31 23:00", +2h or reset`)

// form matches a day, a time of day and an offset from UTC, of which only the time is needed.
var form = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)[ t]|([a-z]+),? )??(?:at )?` +
		`(noon|midnight|\d{1,2}(?:[:.]\d\d(?::\d\d)?)?) ?(?:([ap])\.?m\.?)? ?(z|utc|[+-]\d\d:?\d\d)?(?: ([a-z]+))?$`)
})

// Parse returns the moment that text names, which is after now. A time
// with no day is the next such time, and one with no offset is in now's zone.
func Parse(text string, now time.Time) (time.Time, error) {
	at, err := read(strings.Join(strings.Fields(strings.ToLower(text)), " "), now)
	switch {
	case err != nil:
		return time.Time{}, err
	case !at.After(now):
		return time.Time{}, fmt.Errorf("that has passed, as it is now %s; give a later time", now.Format("2006-01-02 15:04 MST"))
	case at.Sub(now) > furthest:
		return time.Time{}, errors.New("that is over 32 days ahead; check the date, or use a timer (docs/guides/ci-and-schedules.md)")
	}
	return at, nil
}

func read(text string, now time.Time) (time.Time, error) {
	for _, prefix := range []string{"+", "in "} {
		if span, isSpan := strings.CutPrefix(text, prefix); isSpan {
			return after(span, now)
		}
	}
	parts := form().FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, errUnreadable
	}
	day, clock, half, offset := parts[1]+parts[2]+parts[6], parts[3], parts[4], parts[5]
	if day != "" && clock == "midnight" {
		return time.Time{}, errors.New("midnight may be that day's start or its end; write 00:00 or 23:59")
	}
	sinceMidnight, err := timeOfDay(clock, half)
	if err != nil {
		return time.Time{}, err
	}
	zone, err := zoneOf(offset, now.Location())
	if err != nil {
		return time.Time{}, err
	}
	dates, err := datesOf(day, now.In(zone))
	if err != nil {
		return time.Time{}, err
	}
	return next(dates, sinceMidnight, now.In(zone))
}

func after(span string, now time.Time) (time.Time, error) {
	if !strings.ContainsAny(span, "dhms") {
		return time.Time{}, errors.New("the wait has no unit; write +90m or +2h")
	}
	wait, err := budget.ParseDuration(span)
	return now.Add(wait), err
}

// timeOfDay reads a clock. half is "a" or "p", or "" for a clock of 24 hours.
func timeOfDay(clock, half string) (time.Duration, error) {
	if named, isNamed := map[string]time.Duration{"midnight": 0, "noon": 12 * time.Hour}[clock]; isNamed && half == "" {
		return named, nil
	}
	var numbers [3]int
	fields := strings.Split(strings.Replace(clock, ".", ":", 1), ":")
	for i, field := range fields {
		number, err := strconv.Atoi(field)
		if err != nil {
			return 0, errUnreadable
		}
		numbers[i] = number
	}
	hour, minute, second := numbers[0], numbers[1], numbers[2]
	switch {
	case hour > 23 || minute > 59 || second > 59 || half != "" && (hour < 1 || hour > 12):
		return 0, errors.New("no clock shows that; write a time from 00:00 to 23:59, or from 12am to 11:59pm")
	case half == "" && len(fields) == 1:
		return 0, fmt.Errorf("a number alone may mean several things; write %02d:00, %dpm or +%[1]dh", hour, (hour+11)%12+1)
	case half == "a":
		hour %= 12
	case half == "p":
		hour = hour%12 + 12
	}
	return time.Duration(hour*3600+minute*60+second) * time.Second, nil
}

func zoneOf(offset string, local *time.Location) (*time.Location, error) {
	switch offset {
	case "":
		return local, nil
	case "z", "utc":
		return time.UTC, nil
	}
	parsed, err := time.Parse("-0700", strings.Replace(offset, ":", "", 1))
	if err != nil {
		return nil, errUnreadable
	}
	_, seconds := parsed.Zone()
	return time.FixedZone("", seconds), nil
}

// datesOf returns the dates that day may mean, the earliest first. Each is at midnight in UTC.
func datesOf(day string, now time.Time) ([]time.Time, error) {
	today := shown(now).Truncate(24 * time.Hour)
	switch day {
	case "":
		return []time.Time{today, today.AddDate(0, 0, 1)}, nil
	case "today":
		return []time.Time{today}, nil
	case "tomorrow":
		return []time.Time{today.AddDate(0, 0, 1)}, nil
	}
	for ahead := range 7 {
		date := today.AddDate(0, 0, ahead)
		if len(day) >= 3 && strings.HasPrefix(strings.ToLower(date.Weekday().String()), day) {
			return []time.Time{date, date.AddDate(0, 0, 7)}, nil
		}
	}
	date, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return nil, errUnreadable
	}
	return []time.Time{date}, nil
}

// next returns the first moment after now at which now's clocks show that time on one of the dates.
// If there is none, it returns one that has passed.
func next(dates []time.Time, sinceMidnight time.Duration, now time.Time) (time.Time, error) {
	for _, date := range dates {
		face := date.Add(sinceMidnight)
		moments := showing(face, now.Location())
		if len(moments) == 0 && face.After(shown(now)) {
			return time.Time{}, fmt.Errorf("the clocks skip %s; give another time", face.Format("15:04 on Jan 2"))
		}
		switch moments = slices.DeleteFunc(moments, func(at time.Time) bool { return !at.After(now) }); len(moments) {
		case 1:
			return moments[0], nil
		case 2:
			const exact = "2006-01-02T15:04:05Z07:00"
			return time.Time{}, fmt.Errorf("the clocks go back, and show that twice; write %s or %s", moments[0].Format(exact), moments[1].Format(exact))
		}
	}
	return now, nil
}

// shown returns what the clocks of at's zone show, as a time in UTC.
func shown(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// showing returns the moments at which a zone's clocks show face. Where they change, there may be none or two.
func showing(face time.Time, zone *time.Location) (moments []time.Time) {
	for _, days := range []int{-1, 1} {
		_, offset := face.AddDate(0, 0, days).In(zone).Zone()
		at := face.Add(-time.Duration(offset) * time.Second).In(zone)
		if shown(at).Equal(face) && !slices.ContainsFunc(moments, at.Equal) {
			moments = append(moments, at)
		}
	}
	return moments
}
