package e2e

import (
	"flag"
	"testing"
)

var allProjects = flag.Bool("projects", false, "also try the toolchains that only `make test-projects` installs")

func skipUnlessAllProjects(t *testing.T) {
	if !*allProjects {
		t.Skip("this runs in `make test-projects`")
	}
}
