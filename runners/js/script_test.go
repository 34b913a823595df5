package main

import (
	"strings"
	"testing"
)

func TestMetaIsReadWithoutRunningTheScript(t *testing.T) {
	s, err := compile("a.js", "// export const meta = 1\n/* a ** b */ export const meta = {name: `n`, 'description': 'é' + 'd', other: [-1, null],\n"+
		"whenToUse: 'w', phases: [{title: 'A', detail: 'a'}, {title: 'B'}]};\nfor (;;);")
	if err != nil {
		t.Fatal(err)
	}
	if got := s.meta.doc(); got != "éd\n\nw\n\n1. A: a\n2. B" {
		t.Errorf("got %q", got)
	}
}

var refusedScripts = map[string]string{
	"return 1":                                                "a.js:1: a workflow begins with",
	"\nimport fs from 'fs'\n" + header:                        "a.js:2: a workflow cannot import",
	header + "import fs from 'fs'":                            "cannot import",
	header + "\nconst fs = await import('fs')":                "a.js:3: Unexpected reserved word: a workflow cannot import",
	header + "export default 1":                               "exports only meta",
	header + "async function* f() {}":                         "a.js:2: ",
	header + "const a: string = ''":                           "take out the TypeScript",
	header + "return /a/d":                                    "a.js:2: ",
	header + "return /a/v":                                    "a.js:2: ",
	header + "let a\nlet a":                                   "a.js:3: ",
	header + "with ({}) {}":                                   "a.js:2: ",
	header + "}}); (function() {{":                            "closes more than",
	header + "if (1) {":                                       "a.js:2: ",
	"export const meta = {name: 'n'}":                         "needs a name and a description",
	"export const meta = {name: 'n',\ndescription: `${1}`}":   "a.js:2: meta may hold only literals",
	"export const meta = {name: 'n', description: f()}":       "only literals",
	"export const meta = {name: 'n', description: 'd', ...a}": "only literals",
}

func TestRefusedScripts(t *testing.T) {
	for source, want := range refusedScripts {
		if _, err := compile("a.js", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for source := range refusedScripts {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		s, err := compile("a.js", source)
		if err != nil && !strings.HasPrefix(err.Error(), "a.js:") || err == nil && s.meta.name == "" {
			t.Errorf("got %+v and %v", s, err)
		}
	})
}
