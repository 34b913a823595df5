package adapter

import (
	"strings"
	"testing"

	"hmz.local/sdk/plugin"
)

func TestOnlyACLIsOwnVariablesOpenHosts(t *testing.T) {
	l := Listing{Manifest: plugin.Manifest{
		Hosts: []string{"api.test"}, Endpoint: "OWN_SERVER", Hushed: []string{"OWN_KEY", "OWN_LOGIN_URL", "CLOUD_URL"},
		Clouds: []plugin.Cloud{{Switch: "CLOUD", Endpoint: "CLOUD_URL", Hosts: []string{"cloud.test"}, Reads: []string{"user/.cloud"}}},
	}}
	for vars, want := range map[string]string{
		"OTHER_URL=http://other.test OWN_KEY=secret CLOUD_URL=http://off.test": "api.test",
		"OWN_SERVER=http://old.test OWN_SERVER=http://me:word@127.0.0.1:81/v1": "api.test 127.0.0.1:81",
		"OWN_LOGIN_URL=login.test OWN_SERVER=http://*.test":                    "api.test login.test",
		"CLOUD=1 CLOUD_URL=https://on.test":                                    "api.test cloud.test on.test user/.cloud",
	} {
		needs := l.Needs(strings.Fields(vars))
		if got := strings.Join(append(needs.Hosts, needs.Reads...), " "); got != want {
			t.Errorf("%s opens %q, want %q", vars, got, want)
		}
	}
}
