// Package version says which release of hmz this is.
package version

import "golang.org/x/mod/semver"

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
