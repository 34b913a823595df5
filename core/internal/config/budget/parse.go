package budget

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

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
