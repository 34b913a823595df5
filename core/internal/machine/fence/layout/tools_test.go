package layout

import (
	"testing"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/machine/fence"
)

func TestWhatALayerLeavesOut(t *testing.T) {
	if !fence.Probe().Namespaces {
		t.Skip("layers need namespaces")
	}
	yard(t)
	t.Setenv("CARGO_HOME", at("~/crates"))
	t.Setenv("GRADLE_USER_HOME", "")
	t.Setenv("XDG_DATA_HOME", "")
	sh(t, `mkdir -p .local/bin .local/share/own crates .gradle/daemon
		touch .local/share/own/1.0 && ln -s ../share/own/1.0 .local/bin/own`)
	r := request("~/work", grant.Grant{})
	r.CLI.Program = at("~/.local/bin/own")
	plan, err := Resolve(r)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]fence.Access{
		".local/share/uv": fence.Layered, ".local/bin/own": fence.Read, ".local/share/own/1.0": fence.Read,
		"crates/registry": fence.Layered, "crates/credentials.toml": fence.Hidden,
	} {
		if rule := plan.Policy.RuleFor(at("~/" + path)); rule.Access != want {
			t.Errorf("%s: got %+v, want %s", path, rule, want)
		}
	}
	daemons := at("~/.gradle/daemon")
	if rule := plan.Policy.RuleFor(daemons); rule.Path != daemons || rule.Access != fence.Layered {
		t.Errorf("Gradle's daemons have no folder of their own: %+v", rule)
	}
}
