package budget

import (
	"fmt"
	"math/big"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads seconds (90), units of w, d, h, m and s, each at most
// once (1h30m), ISO 8601 (PT1H30M) or HH:MM:SS. A number may have decimals.
func ParseDuration(text string) (time.Duration, error) {
	total := nanoseconds(fold(text))
	if total == nil {
		return 0, unreadable(text, "a duration", "90 (seconds), 1h30m (w d h m s, each once), 01:30:00 or PT1H30M")
	}
	isStandard := strings.HasPrefix(fold(text), "p") || strings.Contains(text, ":") // these forms have no thousands
	if err := CheckNumber(text); err != nil && !isStandard {
		return 0, err
	}
	whole := new(big.Int).Quo(total.Num(), total.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%.80q is too long; the most is 292 years", text)
	}
	return time.Duration(whole.Int64()), nil
}

// nanoseconds reads a duration exactly. Like the functions below, it returns nil if text is not one.
func nanoseconds(text string) *big.Rat {
	if seconds := decimal(text); seconds != nil {
		return scale(seconds, time.Second)
	}
	switch {
	case text == "":
		return nil
	case strings.HasPrefix(text, "p"):
		return isoDuration(text[1:])
	case strings.Contains(text, ":"):
		return clockDuration(text)
	}
	return sumUnits(text, "wdhms", 7*day, day, time.Hour, time.Minute, time.Second)
}

// isoDuration reads what follows the P. A year is 365 days and a month 30.
func isoDuration(text string) *big.Rat {
	date, clock, hasClock := strings.Cut(text, "t")
	days := sumUnits(date, "ymwd", 365*day, 30*day, 7*day, day)
	rest := sumUnits(clock, "hms", time.Hour, time.Minute, time.Second)
	if text == "" || hasClock && clock == "" || days == nil || rest == nil {
		return nil
	}
	return days.Add(days, rest)
}

func clockDuration(text string) *big.Rat {
	parts := strings.SplitN(text, ":", 4)
	if len(parts) != 3 {
		return nil
	}
	total := new(big.Rat)
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		count := decimal(parts[i])
		if count == nil || i > 0 && count.Cmp(big.NewRat(60, 1)) >= 0 {
			return nil
		}
		total.Add(total, scale(count, unit))
	}
	return total
}

// sumUnits adds up text such as 1h30m. letters names the units, each of which may be used once.
func sumUnits(text, letters string, units ...time.Duration) *big.Rat {
	total := new(big.Rat)
	seen := ""
	for text != "" {
		end := strings.IndexAny(text, letters)
		if end < 0 {
			return nil
		}
		count, letter := decimal(text[:end]), text[end:end+1]
		if count == nil || strings.Contains(seen, letter) {
			return nil
		}
		total.Add(total, scale(count, units[strings.Index(letters, letter)]))
		text = text[end+1:]
		seen += letter
	}
	return total
}

func scale(count *big.Rat, unit time.Duration) *big.Rat {
	return count.Mul(count, big.NewRat(int64(unit), 1))
}
