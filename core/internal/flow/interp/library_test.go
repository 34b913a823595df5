package interp

import (
	"fmt"
	"strings"
	"testing"
)

func TestPythonHabitsGetAdvice(t *testing.T) {
	for body, want := range map[string]string{
		`print(f"{ctx} done")`:               "demo.star:2:",
		`x = f'{ctx}'`:                       "no f-strings",
		"x = f\"\"\"a\n{ctx}\n\"\"\"":        "no f-strings",
		`x = rf"\d{ctx}"`:                    "no f-strings",
		`x = ["a", "b" f"c"]`:                "no f-strings",
		"import re":                          "no import",
		"from os import path":                "no import",
		"try:\n    pass\n  except:\n    1":   "attempt(fn, arg)",
		"class A:\n    pass":                 "no classes",
		`raise ValueError("x")`:              `fail("why")`,
		`with open("a") as f:` + "\n    1":   "no with",
		"if ctx is None:\n    pass":          "x == None",
		"x = ctx is not None":                "x == None",
		"any(x for x in [])":                 "no generator",
		"y = (x for x in [])":                "no generator",
		"y = {x for x in []}":                "no generator",
		"any(x\n    for x in [])":            "no generator",
		"if any(x for x in []):\n    pass":   "no generator",
		"x = 2 ** 3":                         "math.pow",
		"print(2**3)":                        "math.pow",
		"x = {**ctx}":                        "a | b",
		"x = [*ctx]":                         "a + b",
		"isinstance(ctx, str)":               `type(x) == "string"`,
		"assert ctx, 'why'":                  "no assert",
		"assert not ctx":                     "no assert",
		"assert(ctx)":                        "if not condition",
		"async def f():\n    pass":           "no async",
		"x = await ctx":                      "no async",
		"del ctx[0]":                         ".pop(key)",
		"global x":                           "no global",
		"def f(x: int):\n    pass":           "no type annotations",
		"def f(x) -> int:\n    pass":         "no type annotations",
		"x: int = 1":                         "no type annotations",
		"if (x := 1):\n    pass":             "no :=",
		"@flow\n  def f():\n    pass":        "no decorators",
		"x = ('a'\n    'b')":                 "side by side",
		`re.search("\d", "")`:                "raw string",
		"ctx.from":                           "from is a reserved word",
		"os.path.join('a')":                  "path.join",
		"x = 'f\"a\" import' 1  # f'try' **": "got int literal",
		"x = [1\n  for y in []:\n    pass":   "got ':'",
	} {
		_, err := Source{Path: "demo.star", Text: []byte("def main(ctx):\n  " + body + "\nflow(main)")}.Load("demo")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", body, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for body, want := range map[string]string{
		`"%.2f %s" % (ctx.a, 1)`:        "",
		`"%s %s" % ctx.a`:               "",
		`"%(a)5s" % ctx.a`:              "",
		`"%*d" % (ctx.a, 1)`:            "",
		`"{:{}} {x}".format(1, *ctx.a)`: "",
		`"{:.2f} {!r}".format(ctx, 1)`:  "",
		"f = '%y'\n  f = ctx\n  f % 1":  "",
		"re = ctx\n  re.nothing('(')":   "",
		`re.escape("(")`:                "",
		`"%.2y" % ctx.a`:                `demo.star:3:10: "%.2y" is no format`,
		`"100%" % ()`:                   "write %% for a percent sign",
		`"%s %s" % (ctx.a,)`:            "wants more values than the 1",
		`"%s" % (ctx.a, 2)`:             "uses 1 of the 2",
		`"%d" % "a"`:                    "requires integer",
		`PROMPT % (1, 2)`:               "uses 1 of the 2",
		`"{:.2q}".format(ctx.a)`:        "in {:.2q}: that is no format",
		`"{:.2d}".format(ctx.a)`:        "takes no precision",
		`"{} {}".format(ctx.a)`:         "wants more values",
		`'{"a": 1} {}'.format(ctx.a)`:   "write {{ and }} for braces",
		`"{x.y}".format(x = ctx)`:       "cannot look into a value",
		`"{".format()`:                  "a { with no }",
		`re.search("(?=a)", ctx.a)`:     "no look-ahead",
		`re.serach("a", "")`:            `did you mean "search"`,
		`json.loads("1")`:               "use json.decode",
	} {
		err := mustLoad(t, "PROMPT = 'Do %s'\ndef main(ctx):\n  "+body+"\nflow(main)").Mistakes()
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot %v, want %q", body, err, want)
		}
	}
}

func TestAnalysesSeeTheSourceAsWritten(t *testing.T) {
	got := mustLoad(t, `flow(lambda ctx: ctx.params.center + ctx.params.format, params = {"center": param.int(1)})`).Warnings()
	if len(got) != 1 || !strings.Contains(got[0], "ctx.params has no .format") {
		t.Errorf("got %q", got)
	}
}
