package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestAddedCLIs(t *testing.T) {
	for body, want := range map[string]string{
		"oc: [opencode, acp, 1.10]":                            "{[opencode acp 1.10] [] [] map[]}",
		"oc: opencode acp":                                     "{[opencode acp] [] [] map[]}",
		"oc: {command: [~/oc], hosts: a.test, state: [~/.oc]}": "{[~/oc] [a.test] [~/.oc] map[]}",
		`oc: opencode "a b"`:                                   ":2: no shell reads",
		"oc: {hosts: [a.test]}":                                ":2: oc has no command",
		"oc:":                                                  ":2: oc has no command",
		"oc: [bin/oc]":                                         "relative path",
		"oc: {comand: [oc]}":                                   `did you mean "command"`,
		"My CLI: [oc]":                                         "cannot name a CLI",
	} {
		doc, err := parseDocument("settings.yaml", []byte("clis:\n  "+body), sizeLimit)
		if err != nil {
			t.Fatal(err)
		}
		s, err := newSettings(doc)
		got := fmt.Sprint(err)
		if err == nil {
			cli := s.CLIs["oc"]
			got = fmt.Sprintf("{%v %v %v %v}", cli.Command, cli.Hosts, cli.State, cli.Env)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestTextCLIs(t *testing.T) {
	for entry, want := range map[string]string{
		`{protocol: text, command: llm}`:                                    "[llm] &{[]}",
		`{command: [llm, [-m, "{model}"], --, "{prompt}"], protocol: text}`: "[llm] &{[{[-m {model}] true} {[--] false} {[{prompt}] false}]}",
		`{protocol: text, command: "llm --effort={effort}"}`:                "[llm] &{[{[--effort={effort}] false}]}",
		`{protocol: acp, command: [llm, acp]}`:                              "[llm acp] <nil>",
		`{protocol: txt, command: llm}`:                                     `did you mean "text"`,
		`{protocol: text}`:                                                  "has no command",
		`{protocol: text, command: []}`:                                     "has no command",
		`{protocol: text, command: [bin/llm]}`:                              "relative path",
		`{protocol: text, command: "llm | cat"}`:                            "no shell reads",
		`{protocol: text, command: [llm, {prompt}]}`:                        `quote it, as "{prompt}"`,
		`{protocol: text, command: [llm, [-m, {model}]]}`:                   `quote it, as "{model}"`,
		`{protocol: text, command: [llm, "{promt}"]}`:                       `did you mean "{prompt}"`,
		`{protocol: text, command: [sh, -c, "llm {prompt}"]}`:               "must be a whole argument",
		`{protocol: text, command: [llm, "{prompt}", "{prompt}"]}`:          "only once",
		`{protocol: text, command: [llm, [-q]]}`:                            "must hold {model} or {effort}",
		`{protocol: text, command: [llm, ["{model}", "{prompt}"]]}`:         "cannot hold {prompt}",
		`{protocol: text, command: ["{prompt}"]}`:                           "must start with a program",
		`{protocol: text, command: [[llm, "{model}"]]}`:                     "must start with a program",
		`[llm, "{prompt}"]`:                                                 "protocol: text",
	} {
		doc, err := parseDocument("settings.yaml", []byte("clis:\n  mine: "+entry), sizeLimit)
		if err != nil {
			t.Fatal(err)
		}
		s, err := newSettings(doc)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.CLIs["mine"].Command, s.CLIs["mine"].Text)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}
