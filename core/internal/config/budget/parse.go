package budget

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/suggest"
)

// Keys returns the keys that [Limits.Set] takes.
func Keys() []string {
	return []string{"duration", "cost", "output_tokens", "quota", "reserve", "graceful"}
}

// Set reads value, as a user types it, into the limit that key names. It
// leaves l alone on an error.
func (l *Limits) Set(key, value string) error {
	var err error
	switch key {
	case "duration":
		err = set(&l.Duration, value, ParseDuration)
	case "cost":
		err = set(&l.Cost, value, parseCost)
	case "output_tokens":
		err = set(&l.OutputTokens, value, parseTokens)
	case "quota":
		err = set(&l.Quota, value, parsePercent)
	case "reserve":
		err = set(&l.Reserve, value, parseReserve)
	case "graceful":
		err = l.setGraceful(value)
	default:
		return fmt.Errorf("a budget has no key %.80q; %s", key, suggest.Hint(key, Keys()))
	}
	if err != nil {
		return fmt.Errorf("budget.%s: %w", key, err)
	}
	return nil
}

func set[T any](limit **T, text string, parse func(string) (T, error)) error {
	value, err := parse(text)
	if err == nil {
		*limit = &value
	}
	return err
}

func (l *Limits) setGraceful(text string) error {
	switch fold(text) {
	case "1", "true", "yes", "on":
		l.Hard = false
	case "0", "false", "no", "off":
		l.Hard = true
	default:
		return fmt.Errorf("%.80q is neither true nor false; write one of those", text)
	}
	return nil
}

func parseCost(text string) (float64, error) {
	digits := strings.TrimPrefix(fold(text), "$")
	if slices.Contains([]string{"inf", "infinity", ".inf"}, digits) {
		return math.Inf(1), nil
	}
	dollars := decimal(digits)
	if dollars == nil {
		return 0, unreadable(text, "an amount of US dollars", "5, $2.50 or inf")
	}
	if err := CheckNumber(text); err != nil {
		return 0, err
	}
	cost, _ := dollars.Float64()
	if math.IsInf(cost, 0) {
		return 0, errors.New("the amount is too large; write inf for no limit")
	}
	return cost, nil
}

func parseTokens(text string) (int64, error) {
	digits, scale := fold(text), int64(1)
	if rest, ok := strings.CutSuffix(digits, "k"); ok {
		digits, scale = rest, 1e3
	} else if rest, ok := strings.CutSuffix(digits, "m"); ok {
		digits, scale = rest, 1e6
	}
	count := decimal(digits)
	if count == nil {
		return 0, unreadable(text, "a number of tokens", "200000, 200k or 1.5m")
	}
	if err := CheckNumber(text); err != nil {
		return 0, err
	}
	count.Mul(count, big.NewRat(scale, 1))
	switch {
	case !count.IsInt():
		return 0, fmt.Errorf("%.80q is not a whole number of tokens; round it", text)
	case !count.Num().IsInt64():
		return 0, fmt.Errorf("%.80q is too large; leave the limit out to have none", text)
	}
	return count.Num().Int64(), nil
}

// parsePercent returns a share, where 1 is 100%. It requires the % sign, since 0.5 could be half or half a percent.
func parsePercent(text string) (float64, error) {
	digits, signed := strings.CutSuffix(fold(text), "%")
	percent := decimal(digits)
	if percent == nil || !signed {
		return 0, unreadable(text, "a percentage", "30% or 2.5%")
	}
	if err := CheckNumber(strings.TrimSpace(digits)); err != nil {
		return 0, err
	}
	share, _ := percent.Quo(percent, big.NewRat(100, 1)).Float64()
	if share > maxShare {
		return 0, fmt.Errorf("%.80q is too large; leave the limit out to have none", text)
	}
	return share, nil
}

// maxShare is far over 100%, since a run may use the windows of several accounts and weeks.
const maxShare = 1000

func parseReserve(text string) (float64, error) {
	share, err := parsePercent(text)
	if err == nil && share >= 1 {
		return 0, fmt.Errorf("%.80q leaves nothing to use; write less than 100%%", text)
	}
	return share, err
}

// decimal reads a number such as 1_000, 2.5 or 1e6 exactly. It returns nil for
// anything else, a sign included. The bounds keep the arithmetic small.
func decimal(text string) *big.Rat {
	const longest, longestExponent = 64, len("-308")
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	mantissa, exponent, _ := strings.Cut(text, "e")
	if len(text) > longest || len(exponent) > longestExponent || strings.Trim(mantissa, "0123456789.") != "" {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func unreadable(text, what, examples string) error {
	if strings.HasPrefix(strings.TrimLeft(text, " $"), "-") {
		return fmt.Errorf("%.80q is negative; write %s, such as %s", text, what, examples)
	}
	return fmt.Errorf("%.80q is not %s; write it like %s", text, what, examples)
}

const day = 24 * time.Hour

// ParseDuration reads seconds (90), units of w, d, h, m and s, each at most
// once (1h30m), ISO 8601 (PT1H30M) or HH:MM:SS. A number may have decimals.
func ParseDuration(text string) (time.Duration, error) {
	total := nanoseconds(fold(text))
	if total == nil {
		return 0, unreadable(text, "a duration", "90 (seconds), 1h30m (w d h m s, each once), 01:30:00 or PT1H30M")
	}
	isStandard := strings.HasPrefix(fold(text), "p") || strings.Contains(text, ":") // nobody marks thousands in these forms, so a point is a decimal one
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

// Much of the world writes a hundred thousand as 100.000. So a number that a person
// typed is refused if its point could just as well mark the thousands.

// CheckNumber refuses text with a number whose point may mark thousands, with or without a unit.
func CheckNumber(text string) error {
	start, end, found := ambiguous(text)
	if !found {
		return nil
	}
	number := text[start:end]
	fraction := strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	if fraction == number {
		fraction += "0"
	}
	respelt := func(number string) string { return strings.TrimSpace(text[:start] + number + text[end:]) }
	return fmt.Errorf("%.80q is ambiguous, since the point may mark thousands or decimals; write %.80s or %.80s",
		text, respelt(strings.Replace(number, ".", "", 1)), respelt(fraction))
}

// Decimal adds a 0 to each number that [CheckNumber] would refuse, so that its point is
// plainly a decimal one. It is for numbers that a program wrote, or that a run has already read.
func Decimal(text string) string {
	for {
		_, end, found := ambiguous(text)
		if !found {
			return text
		}
		text = text[:end] + "0" + text[end:]
	}
}

// ambiguous finds the first number that has one to three digits, a point and three
// more digits. One with a leading 0 or an exponent has no thousands.
func ambiguous(text string) (start, end int, found bool) {
	const parts = "0123456789._"
	for end < len(text) {
		gap := strings.IndexAny(text[end:], parts)
		if gap < 0 {
			break
		}
		start = end + gap
		rest := strings.TrimLeft(text[start:], parts)
		end = len(text) - len(rest)
		whole, decimals, _ := strings.Cut(text[start:end], ".")
		grouped := len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && len(decimals) == 3 && !strings.ContainsAny(whole+decimals, "._")
		if grouped && !strings.HasPrefix(strings.ToLower(rest), "e") {
			return start, end, true
		}
	}
	return 0, 0, false
}
