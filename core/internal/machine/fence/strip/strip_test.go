package strip

import (
	"strings"
	"testing"
)

var stripCases = []struct{ file, text, want string }{
	{".npmrc", "registry=https://r.test/\n//r.test/:_authToken=abc\n_auth=abc\nalways-auth=true\n", "registry=https://r.test/\nalways-auth=true\n"},
	{".npmrc", "//r.test/:_authToken=${SET}\n//s.test/:_authToken=${UNSET}\n", "//r.test/:_authToken=${SET}\n"},
	{"pip.conf", "[global]\nindex-url = https://me:abc@r.test/simple\n", "[global]\nindex-url = https://r.test/simple\n"},
	{".yarnrc.yml", "npmScopes:\n  a:\n    npmAuthToken: abc\n    npmRegistryServer: https://r.test\n", "npmScopes:\n  a:\n    npmRegistryServer: https://r.test\n"},
	{".bunfig.toml", `registry = { url = "https://r.test", token = "abc" }` + "\n", `registry = { url = "https://r.test" }` + "\n"},
	{"gradle.properties", "signingKey=abc\\\n  def\norg.gradle.jvmargs=-Xmx2g\n", "org.gradle.jvmargs=-Xmx2g\n"},
	{"config", "BUNDLE_GEMS__R__TEST: \"me:abc\"\nBUNDLE_JOBS: \"4\"\n", "BUNDLE_JOBS: \"4\"\n"},
	{"settings.xml", "<s><id>a</id><password>abc</password><passphrase>${env.P}</passphrase></s>", "<s><id>a</id><passphrase>${env.P}</passphrase></s>"},
	{"config.json", `{"config": {"github-oauth": {"github.com": "abc"}, "sort": true}}`, `{"config":{"sort":true}}`},
	{"env", "GOFLAGS=-mod=mod\nGONOSUMDB=r.test\n", "GOFLAGS=-mod=mod\nGONOSUMDB=r.test\n"},
}

func isSet(variable string) bool { return variable == "SET" }

func TestStrip(t *testing.T) {
	for _, c := range stripCases {
		if got, ok := Credentials(c.file, []byte(c.text), isSet); !ok || string(got) != c.want {
			t.Errorf("%s: got %q, %t; want %q", c.file, got, ok, c.want)
		}
	}
	for file, text := range map[string]string{"settings.xml": "<s><password>abc", "config.json": `{"token": "abc"`, ".npmrc": "_\x00a\x00"} {
		if _, ok := Credentials(file, []byte(text), isSet); ok {
			t.Errorf("%s passed, though it cannot be read: %q", file, text)
		}
	}
}

// Whatever comes before a line with a token, the token goes.
func FuzzStrip(f *testing.F) {
	for _, c := range stripCases {
		f.Add(c.file, c.text)
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		const token = "hunter2"
		got, _ := Credentials(file, []byte(text), isSet)
		if strings.Contains(text, token) || strings.Contains(string(got), token) {
			return
		}
		if got := stripLines(text+"\n//r.test/:_authToken="+token+"\n", isSet); strings.Contains(got, token) {
			t.Errorf("got %q", got)
		}
	})
}
