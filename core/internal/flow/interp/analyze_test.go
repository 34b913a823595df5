package interp

import (
	"strings"
	"testing"
)

func TestCaptures(t *testing.T) {
	for body, want := range map[string]string{
		"return [lambda: x for x in [1, 2]]":                           "demo.star:2:11: this function sees the last value that the loop gives x",
		"attempt(len, [lambda: x + x for x in [1, 2]])":                "gives x",
		"for a, b in []:\n    for c in a:\n      c.append(lambda: b)":  "gives b",
		"for x in []:\n    def later():\n      return [lambda: x]":     "demo.star:3:5",
		"fs = []\n  while fs:\n    n = len(fs)\n    fs += [lambda: n]": "gives n",
		"return [lambda x = x: x for x in [1, 2]]":                     "",
		"for x in []:\n    attempt(lambda: x)":                         "",
		"for x in []:\n    sorted(x, key = lambda y: x[y])":            "",
		"for x in []:\n    x.append(lambda y: y.x + dict(x = 1))":      "",
		"d = {}\n  for x in []:\n    d[x] = lambda: d":                 "",
		"for x in []:\n    pass\n  return lambda: [x for _ in [x, x]]": "",
	} {
		got := mustLoad(t, "def main(ctx):\n  "+body+"\nflow(main)").Warnings()
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s\ngot %q, want %q", body, got, want)
		}
	}
}
