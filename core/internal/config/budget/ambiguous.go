package budget

import (
	"fmt"
	"strings"
)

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
