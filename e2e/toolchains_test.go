package e2e

import (
	"flag"
	"path"
	"slices"
	"testing"
)

var allProjects = flag.Bool("projects", false, "also try the toolchains that only `make test-projects` installs")

var allVariants = flag.Bool("variants", false, "also run the slow variants of tests, which CI has no time for")

// skipAsSlow skips a subtest whose name is among slow. Another variant of the same test must run in CI.
func skipAsSlow(t *testing.T, slow ...string) {
	if !*allVariants && slices.Contains(slow, path.Base(t.Name())) {
		t.Skip("this runs in `make test-variants`")
	}
}

func skipUnlessAllProjects(t *testing.T) {
	if !*allProjects {
		t.Skip("this runs in `make test-projects`")
	}
}
