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
			got = fmt.Sprint(s.CLIs["oc"])
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}
