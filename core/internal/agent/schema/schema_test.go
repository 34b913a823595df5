package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const verdict = `{"type":"object","required":["done"],"properties":{"done":{"type":"boolean"},"id":{"type":"integer"}}}`

func mustCompile(t testing.TB, raw string) *Schema {
	t.Helper()
	s, err := Compile(json.RawMessage(raw))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestExtract(t *testing.T) {
	s := mustCompile(t, verdict)
	for text, want := range map[string]string{
		" {\"done\":true}\n":                                               `{"done":true}`,
		`Here: {"done":false}. Bye.`:                                       `{"done":false}`,
		"Use {x}:\r\n```JSON\r\n{\"done\":true}\r\n```\r\n":                `{"done":true}`,
		"```\n{\"a\":1}\n```\n```\n{\"done\":true}\n```\n{\"done\":false}": `{"done":true}`,
		"{}\n```\n{\"done\":true,\"s\":\"```\"}\n```":                      "{\"done\":true,\"s\":\"```\"}",
		"```json\n{\"done\":true}":                                         `{"done":true}`,
		`{"done":true,"id":123456789012345678901234567890}`:                `{"done":true,"id":123456789012345678901234567890}`,
	} {
		if got, err := s.Extract(text); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestExtractSaysWhatDidNotFit(t *testing.T) {
	s := mustCompile(t, verdict)
	for text, want := range map[string]string{
		"":                           "holds no JSON",
		"All done!":                  "holds no JSON",
		`So: {"done":true,}`:         "not JSON: invalid character '}'",
		`So: {}`:                     `missing properties: ["done"]`,
		`{"done":"yes"}`:             "/properties/done",
		`{"done":true,"id":1.5}`:     `want "integer"`,
		`{"done":true}{"done":true}`: "not JSON",
		`{"done":"` + strings.Repeat("é", 1<<16) + `"}`: `want "boolean"`,
	} {
		_, err := s.Extract(text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || len(got) > 2*maxReason {
			t.Errorf("%.40q: got %.999s, want %s", text, got, want)
		}
	}
}

func TestLargeIntegersAreExact(t *testing.T) {
	s := mustCompile(t, `{"maximum":9007199254740992}`)
	if s.Validate(json.RawMessage("9007199254740992")) != nil || s.Validate(json.RawMessage("9007199254740993")) == nil {
		t.Error("an integer was rounded")
	}
}

func TestCompileRefuses(t *testing.T) {
	for _, raw := range []string{
		`[`, `{"required":"done"}`, `{"pattern":"("}`, `{"$ref":"#/$defs/none"}`,
		`{"$ref":"https://schemas.invalid/a.json"}`,
		`{"$schema":"http://json-schema.org/draft-04/schema#"}`,
		`{"items":{"anyOf":[{"type":["null","str"]}]}}`,
		`{"type":"integer","default":"x"}`,
	} {
		if _, err := Compile(json.RawMessage(raw)); err == nil {
			t.Errorf("%s compiled", raw)
		}
	}
}

func FuzzExtract(f *testing.F) {
	for _, text := range []string{`{"done":true}`, "x\n```\n{\"done\":false}\n```", "} {", "```\n```", `{"done":true,"id":1e999999999}`} {
		f.Add(text)
	}
	s := mustCompile(f, verdict)
	f.Fuzz(func(t *testing.T, text string) {
		value, err := s.Extract(text)
		if err == nil && (s.Validate(value) != nil || !strings.Contains(text, string(value))) {
			t.Errorf("got %s", value)
		}
		if _, err := s.Extract("```\n{\"done\":true}\n```\n" + text); err != nil {
			t.Errorf("what follows a good answer spoiled it: %v", err)
		}
	})
}
