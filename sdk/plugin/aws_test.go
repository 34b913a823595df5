package plugin

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const profiles = `[default]
region = eu-west-1 # Ireland
s3 =
  region = nested
[profile  role]
source_profile = sso
[profile sso]
sso_session = firm
source_profile = role
[sso-session firm]
	sso_region=eu-north-1
[profile odd]
region = example.test/
`

func TestReadAWS(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ env, region, by, opens string }{
		{"", "eu-west-1", "your default AWS sign-in", "user/.aws sts.amazonaws.com sts.eu-west-1.amazonaws.com"},
		{"AWS_PROFILE=role", "", "the AWS profile role", "user/.aws oidc.eu-north-1.amazonaws.com portal.sso.eu-north-1.amazonaws.com sts.amazonaws.com"},
		{"AWS_PROFILE=odd", "example.test/", "the AWS profile odd", "user/.aws sts.amazonaws.com"},
		{"AWS_BEARER_TOKEN_BEDROCK=x AWS_DEFAULT_REGION=a AWS_ENDPOINT_URL_STS=https://own.test", "a", "the key in AWS_BEARER_TOKEN_BEDROCK", "user/.aws/config own.test"},
	} {
		env := map[string]string{"AWS_CONFIG_FILE": file}
		for variable := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		got := ReadAWS(env)
		opens := strings.Join(slices.Concat(got.Reach.Reads, got.Reach.Hosts), " ")
		if got.Region != c.region || got.By != c.by || opens != file+" "+c.opens {
			t.Errorf("with %q: got %+v", c.env, got)
		}
	}
}

func TestSectionsRoundTrip(t *testing.T) {
	word := rapid.StringMatching(`[a-z][a-z0-9_/-]{0,8}`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(word, rapid.MapOf(word, word)).Draw(t, "sections")
		pad := rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "pad")
		end := rapid.SampledFrom([]string{"\n", "\r\n", " ; why\n", "\n# a = b\n"}).Draw(t, "end")
		var text strings.Builder
		for _, title := range slices.Sorted(maps.Keys(want)) {
			fmt.Fprint(&text, "[", pad, title, "]", end)
			for name, value := range want[title] {
				fmt.Fprint(&text, pad, name, pad, "=", pad, value, end)
			}
		}
		if got := readSections(text.String()); !reflect.DeepEqual(got, sections(want)) {
			t.Fatalf("got %v from %q", got, text.String())
		}
	})
}

// No file opens a host by a pattern, or keeps the reader going round.
func FuzzReadSections(f *testing.F) {
	f.Add(profiles, "role")
	f.Add("[default]\nendpoint_url = https://*.test\nsso_region = *", "default")
	f.Fuzz(func(t *testing.T, text, profile string) {
		for _, host := range readSections(text).reachOf(profile).Hosts {
			if host == "" || strings.ContainsAny(host, "*/ ") {
				t.Errorf("it opens %q", host)
			}
		}
	})
}
