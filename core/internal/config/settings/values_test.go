package settings

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hmz.local/core/internal/config/secret"
)

const madeUpKey = "sk-made-up-0123456789abcdefghij"

func accountWith(t *testing.T, line string) (Variables, error) {
	saved(t, fileName, "accounts:\r\n  c:\r\n    a:\r\n      env:\r\n        "+line+"\r\n")
	s, err := Load()
	if err != nil {
		return nil, err
	}
	return s.Accounts["c"]["a"], nil
}

func TestTypedValues(t *testing.T) {
	for line, want := range map[string]string{
		"V: 1.10":                    "map[V:1.10] []",
		"V: ${SET}/${EMPTY:-d}$${X}": "map[V:set/d${X}] []",
		"V: {secret: stored}":        "map[V:hidden] [hidden]",
		"SET: {passthrough: true}":   "map[SET:set] []",
		"UNSET: {passthrough: true}": "map[] []",
		`A_KEY: ""`:                  "map[A_KEY:] []",
		"A_KEY: /path/to/a/key":      "map[A_KEY:/path/to/a/key] []",
		"MAX_TOKENS: 4096":           "map[MAX_TOKENS:4096] []",
		"A_KEY: ${SHELL_KEY}":        "map[A_KEY:exported] [exported exported]",
		"V: Bearer ${SHELL_KEY:-}":   "map[V:Bearer exported] [Bearer exported exported]",
		"V: ${UNSET}":                "settings.yaml:5: accounts.c.a.env.V: UNSET is not set",
		"V: {secret: absent}":        "accounts.c.a.env.V: there is no secret \"absent\"; store it with `hmz secret set absent`",
	} {
		variables, err := accountWith(t, line)
		must(t, err)
		must(t, secret.Set("stored", "hidden"))
		values, secrets, err := variables.Resolve([]string{"SET=set", "EMPTY=", "SHELL_KEY=exported\r"})
		if got := fmt.Sprint(values, secrets, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestBadValuesAreNamedAndNotRepeated(t *testing.T) {
	const inline = ": a key is never written in the settings"
	for line, want := range map[string]string{
		"A_KEY: short":                             ".A_KEY" + inline,
		"a_token: 12345":                           ".a_token" + inline,
		"V: " + madeUpKey:                          ".V" + inline,
		"A_KEY: ${B:-" + madeUpKey + "}":           ".A_KEY" + inline,
		"V: ${B_KEY:-short}":                       ".V" + inline,
		"V: ${B} " + madeUpKey:                     ".V" + inline,
		"V: 'Authorization: Bearer made-up-token'": ".V" + inline,
		"V: https://me:made-up@a.invalid":          ".V" + inline,
		"V: {secret: " + madeUpKey + "}":           ".V: the secret's name looks like a key",
		"V: {secret: ../file}":                     ".V: a secret's name",
		"V: [" + madeUpKey + "]":                   ".V: write text",
		"V: {passthrough: false}":                  ".V: write text",
		"V: ${made-up":                             ".V: write a reference",
		"V:":                                       ".V: there is no value",
		"A_KEY=" + madeUpKey + ":":                 ": write `NAME: value`",
	} {
		_, err := accountWith(t, line)
		if got := fmt.Sprint(err); !strings.Contains(got, "settings.yaml:5: accounts.c.a.env"+want) || strings.Contains(got, "made-up") {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// Text with its ${ escaped stands for itself, whatever references stand around it.
func TestTemplatesKeepTheirText(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	bits := []string{"$", "{", "}", "${", ":-", "A", " ", "é"}
	for range 5000 {
		drawn := make([]string, random.IntN(8))
		for i := range drawn {
			drawn[i] = bits[random.IntN(len(bits))]
		}
		soup := strings.Join(drawn, "")
		if pieces, err := parseTemplate(soup); err == nil && slices.Contains(pieces, piece{}) {
			t.Fatalf("%q has an empty piece", soup)
		}
		template := "${A}" + strings.ReplaceAll(soup, "${", "$${") + ".${B:-b}"
		pieces, err := parseTemplate(template)
		must(t, err)
		if got, err := expand(pieces, map[string]string{"A": "${B}"}); got != "${B}"+soup+".b" || err != nil {
			t.Fatalf("%q gave %q, %v", template, got, err)
		}
	}
}
