// Package version says which release of hmz this is, and compares versions.
package version

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// value is set by the linker: -X hmz.local/core/internal/config/version.value=1.2.3.
var value = "dev"

// String returns the release's number, or "dev" for a build without one.
func String() string { return value }

// Valid reports whether text is a whole semantic version, such as 1.2.3 or 1.2.3-rc.1.
func Valid(text string) bool {
	return len(text) <= 64 && semver.Canonical("v"+text)+semver.Build("v"+text) == "v"+text
}

// Newer reports whether both are versions, and a comes after b.
func Newer(a, b string) bool { return Valid(a) && Valid(b) && semver.Compare("v"+a, "v"+b) > 0 }

// Early reports whether text is a pre-release.
func Early(text string) bool { return semver.Prerelease("v"+text) != "" }

// A Range is a set of versions, such as ">=2.1, <3". The zero Range holds all.
type Range []bound

type bound struct{ operator, version string }

// operators maps each operator to the results of [semver.Compare] that satisfy it.
var operators = map[string][]int{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}

// ParseRange reads bounds joined by commas. A bare version means exactly that,
// and "*" any.
func ParseRange(text string) (Range, error) {
	text = strings.TrimSpace(text)
	if text == "*" {
		return nil, nil
	}
	var bounds Range
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		rest := strings.TrimLeft(part, "<>=!")
		b := bound{operator: part[:len(part)-len(rest)], version: strings.TrimPrefix(strings.TrimSpace(rest), "v")}
		if b.operator == "" || b.operator == "=" {
			b.operator = "=="
		}
		if operators[b.operator] == nil || !semver.IsValid("v"+b.version) {
			return nil, fmt.Errorf(`%.80q is not a range of versions; write 2.1.0, ">=2.1, <3" or "*"`, text)
		}
		bounds = append(bounds, b)
	}
	return bounds, nil
}

// Holds reports whether version lies in the range. A malformed version lies
// only in the zero Range.
func (r Range) Holds(version string) bool {
	return !slices.ContainsFunc(r, func(b bound) bool {
		return !semver.IsValid("v"+version) || !slices.Contains(operators[b.operator], semver.Compare("v"+version, "v"+b.version))
	})
}

// Exact reports whether the range names a single version.
func (r Range) Exact() bool { return len(r) == 1 && r[0].operator == "==" }

func (r Range) String() string {
	if len(r) == 0 {
		return "*"
	}
	if r.Exact() {
		return r[0].version
	}
	var parts []string
	for _, b := range r {
		parts = append(parts, b.operator+b.version)
	}
	return strings.Join(parts, ", ")
}

// MarshalText writes the range as String does.
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the range as [ParseRange] does.
func (r *Range) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRange(string(text))
	return err
}
