package export

import (
	"encoding/json"
	"strings"
	"testing"
)

var samples = map[string]string{
	`a known "va\lue" here`:                               "a [redacted] here",
	"key\nsk-ant-0123456789abcdef, task-0123456789abcdef": "key\n[redacted], task-0123456789abcdef",
	"Authorization: Bearer abcdefgh.123":                  "Authorization: Bearer [redacted]",
	"eyJhbGciOiJI.eyJzdWIiOiIx.c2ln":                      "[redacted]",
	"https://me:pw@host/x?sig=abc&page=2":                 "https://[redacted]@host/x?sig=[redacted]&page=2",
	`NPM_TOKEN=abc DB_PASSWORD="def" tokens=12`:           `NPM_TOKEN=[redacted] DB_PASSWORD="[redacted]" tokens=12`,
	`{"api_key": "abc", "tokens": "12"}`:                  `{"api_key": "[redacted]", "tokens": "12"}`,
	`cut: known "va…, https://me:p4ssw…`:                  "cut: [redacted]…, https://[redacted]…",
	`a "b&c" secret, {"in":"a \"b&c\" secret"}`:           `[redacted], {"in":"[redacted]"}`,
	"token=\\": "token=\\",
}

func redact(t *testing.T, text string, isJSON bool) string {
	var out strings.Builder
	if err := redactorOf([]string{`known "va\lue"`, `a "b&c" secret`, "the first of two lines\nthe second of them"}).copy(&out, strings.NewReader(text), isJSON); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func inJSON(t *testing.T, text string) string {
	encoded, _ := json.Marshal([]string{text, "after"})
	var back []string
	if got := redact(t, string(encoded), true); json.Unmarshal([]byte(got), &back) != nil || len(back) != 2 || back[1] != "after" {
		t.Fatalf("%s became %s", encoded, got)
	}
	return back[0]
}

func TestSecretsGoFromTextAndFromJSON(t *testing.T) {
	for text, want := range samples {
		if plain, quoted := redact(t, text, false), inJSON(t, text); plain != want || quoted != want {
			t.Errorf("%q became %q, and in JSON %q; want %q", text, plain, quoted, want)
		}
	}
	const key = "+-----BEGIN RSA PRIVATE KEY-----\n+Proc-Type: 4,ENCRYPTED\n+DEK-Info: AES-128-CBC,0A\n+\n+MIIEowIBAAKC\n+-----END RSA PRIVATE KEY-----\n+after\n"
	for _, got := range []string{redact(t, key, false), inJSON(t, key)} {
		if strings.Contains(got, "IIEow") || !strings.HasSuffix(got, "+after\n") {
			t.Errorf("a private key became %q", got)
		}
	}
}

func TestASecretOfSeveralLinesGoesFromAPatch(t *testing.T) {
	if got := redact(t, "+the first of two lines\n+the second of them\n", false); strings.Contains(got, "the") {
		t.Errorf("it became %q", got)
	}
}

func FuzzJSONStaysJSON(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { inJSON(t, text) })
}
