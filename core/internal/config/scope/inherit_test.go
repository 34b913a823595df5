package scope

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatIsWithheld(t *testing.T) {
	secrets := strings.Split(`GITHUB_TOKEN=x1
PGPASSWORD=postgres
db_pass=word
AWS_ACCESS_KEY_ID=AKIAABCDEFGHIJKLMNOP
DATABASE_URL=postgres://app:pw@db/app
OPTS=-v --password=pw
ODD=Zq7xK7mPv9RtW2bYc4NhL8
ODD_HEX=9f86d081884c7d659a2feaa0c55ad015
HOOK=https://hooks.example.test/T0/xK7mPv9RtW2bYc4NhL8q
PEM=-----BEGIN PRIVATE KEY-----`, "\n")
	plain := strings.Split(`SSH_AUTH_SOCK=/tmp/ssh-XXXXk3Jd9Qx/agent.41
TOKENIZERS_PARALLELISM=false
MAX_THINKING_TOKENS=8000
GIT_AUTHOR_NAME=Tester
GIT_COMMIT=9f86d081884c7d659a2feaa0c55ad015a3bf4f1b
DATABASE=postgres://app@db/app
LS_COLORS=rs=0:di=01;34:ln=01;36:*.tar=01;31
DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus
JAVA_OPTS=-Xmx2g -XX:+UseG1GC
KEYMAP=us
LANG=en_US.UTF-8`, "\n")
	got := InheritFrom(slices.Concat(secrets, plain), nil).Passed.Environ()
	if slices.Sort(plain); !slices.Equal(got, plain) {
		t.Errorf("passed %q\nwant   %q", got, plain)
	}
}

func TestWhatRemainsOfASecret(t *testing.T) {
	in := InheritFrom([]string{
		"PIP_INDEX_URL=https://me:pw@r.test/simple", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=X: y", "OWN_KEY=abc",
	}, []string{"OWN_KEY"})
	want := []string{"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=", "OWN_KEY=abc", "PIP_INDEX_URL=https://r.test/simple"}
	if got := in.Passed.Environ(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
