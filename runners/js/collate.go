package main

import (
	"regexp"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// collators compare strings as English does. There is one for each sensitivity of localeCompare.
type collators map[string]*collate.Collator

var digits = regexp.MustCompile(`[0-9]+`)

func (c collators) compare(a, b, sensitivity string, numeric bool) int {
	if c[sensitivity] == nil {
		options := map[string][]collate.Option{"base": {collate.Loose}, "accent": {collate.IgnoreCase}}
		c[sensitivity] = collate.New(language.English, options[sensitivity]...)
	}
	if numeric {
		a = digits.ReplaceAllStringFunc(a, byValue)
		b = digits.ReplaceAllStringFunc(b, byValue)
	}
	return c[sensitivity].CompareString(norm.NFD.String(a), norm.NFD.String(b))
}

// byValue rewrites a number so that it sorts by its value: a longer one begins with more nines.
func byValue(number string) string {
	number = strings.TrimLeft(number, "0")
	return strings.Repeat("9", len(number)) + "0" + number
}
