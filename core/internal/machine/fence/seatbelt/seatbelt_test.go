package seatbelt

import (
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/machine/fence"
)

func TestProfile(t *testing.T) {
	const work = `/work "here")`
	policy := fence.Policy{Rules: []fence.Rule{
		{Path: work + "/.git/hooks", Access: fence.Read}, {Path: work, Access: fence.Write},
		{Path: "/", Access: fence.Read}, {Path: "/u/.ssh", Access: fence.Hidden},
	}}
	args := Args(policy, []int{3128})
	profile := args[len(args)-2]
	paths := slices.DeleteFunc(slices.Clone(args[:len(args)-3]), func(arg string) bool { return arg == "-D" })
	if want := []string{"P0=/", "P1=/u/.ssh", "P2=" + work, "P3=" + work + "/.git/hooks", "P4=" + work, "P5=" + work + "/.git"}; !slices.Equal(paths, want) {
		t.Errorf("got %q, want %q", paths, want)
	}
	rest := profile
	for _, want := range []string{
		"(deny default)", `(deny file-read-data file-read-xattr (subpath (param "P1")))`,
		`(allow file-write* network-bind network-outbound (subpath (param "P2")))`,
		`(deny file-write* network-bind network-outbound (subpath (param "P3")))`,
		`(deny file-write-unlink (literal (param "P5")))`, `(remote tcp "localhost:3128")`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%s is missing, or out of order, in:\n%s", want, profile)
		}
	}
	if strings.Contains(profile, "(remote ip)") || strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the profile is online or unbalanced:\n%s", profile)
	}
}

func TestAHomeOfToolsListsOnlyTheFoldersAboveWhatIsShown(t *testing.T) {
	args := Args(fence.Policy{Online: true, Rules: []fence.Rule{
		{Path: "/", Access: fence.Read}, {Path: "/u", Access: fence.Hidden, Listable: true}, {Path: "/u/.cache/pip", Access: fence.Read},
	}}, nil)
	profile := args[len(args)-2]
	for i, arg := range args[:len(args)-3] {
		if name, path, found := strings.Cut(arg, "="); found && args[i-1] == "-D" {
			profile = strings.ReplaceAll(profile, `(param "`+name+`")`, path)
		}
	}
	rest := profile
	for _, want := range []string{
		"(deny file-read-data file-read-xattr (subpath /u))", "(allow file-read-data file-read-xattr (subpath /u/.cache/pip))",
		"(allow file-read-data (literal /u))", "(allow file-read-data (literal /u/.cache))",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%s is missing, or out of order, in:\n%s", want, profile)
		}
	}
}
