package adapter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// An OldError says that a CLI is older than its adapter can drive. Its kind is [failure.Missing].
type OldError struct{ error }

func (e *OldError) Unwrap() error { return e.error }

// checkAge lets a CLI pass that names no version.
func checkAge(found CLI, manifest plugin.Manifest) error {
	if found.Version == "" || manifest.Least == "" || !older(found.Version, manifest.Least) {
		return nil
	}
	mend := "update it"
	if manifest.Install != "" {
		mend = fmt.Sprintf("update it with: %s", manifest.Install)
	}
	return &OldError{failure.New(failure.Missing, "%s is too old: %s is version %s, and hmz needs %s or later; %s",
		manifest.Program, found.Path, found.Version, manifest.Least, mend)}
}

// older takes dates too, such as 2026.01.09-4f2a, which are not SemVer. What
// follows a hyphen counts only if least has such a part.
func older(version, least string) bool {
	have, haveTail := numbers(version)
	want, wantTail := numbers(least)
	tails := 0
	if haveTail != "" && wantTail != "" {
		tails = semver.Compare("v0.0.0-"+haveTail, "v0.0.0-"+wantTail)
	}
	return cmp.Or(slices.Compare(have[:], want[:]), tails) < 0
}

func numbers(version string) (parts [3]int, tail string) {
	head, tail, _ := strings.Cut(version, "-")
	for i, part := range strings.SplitN(head, ".", len(parts)) {
		parts[i], _ = strconv.Atoi(part)
	}
	return parts, tail
}
