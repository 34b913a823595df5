# Formats take Python's flags, widths and precisions.
def main(ctx):
    assert.eq("%.2f|%5d|%-5s|%05d|%+.1e|%#x|%.3s|%*d|%%" % (3.14159, 42, "ab", -42, 1234.5, 255, "abcdef", 3, 7), "3.14|   42|ab   |-0042|+1.2e+03|0xff|abc|  7|%")
    assert.eq("%(n)03d %(s)4r" % {"n": 7, "s": "a"}, '007  "a"')
    assert.eq("{:>6}|{:<4}|{:*^7}|{:,}|{:.1%}|{:08.2f}|{:#b}".format("é", 1, "ab", 1234567, 0.256, -3.14159, 5), "     é|1   |**ab***|1,234,567|25.6%|-0003.14|0b101")
    assert.eq("{0:{w}.{p}f} {0!s:>6} {{}}".format(1.5, w = 6, p = 2), "  1.50    1.5 {}")
    assert.eq("{:>5} {:6}|".format(None, True), " None True  |")
    assert.eq(("ab".ljust(4), "ab".rjust(4, "."), "ab".center(5, "é"), "-7".zfill(4), "long".zfill(-1)), ("ab  ", "..ab", "ééabé", "-007", "long"))
    show = "{:3}".format
    assert.eq(show(1), "  1")

    # %= works on any target, and evaluates it once.
    keys = ["k"]
    held = {"k": "%3d", "n": 7}
    held[keys.pop()] %= 5
    held["n"] %= 4
    assert.eq(held, {"k": "  5", "n": 3})
---
# What Starlark could format before gives the same text, and the same errors.
def main(ctx):
    assert.eq("%g %s %f %d %r" % (2.0, 1e6, 1, 2.9, "a"), '2.0 1e+06 1.000000 2 "a"')
    assert.eq("%g %5.1f" % (2.0, 2.0), "2.0   2.0")
    assert.eq("{} {:3}".format(1e6, 1), "1e+06   1")
    assert.eq((7 % 3, -7 % 3, 7.5 % 2, 6 ^ 3), (1, 2, 1.5, 5))
    assert.eq(str("".format), "<built-in method format of string value>")
    assert.eq(attempt(lambda: "%s %s" % 1).error.message, "not enough arguments for format string")
    assert.eq(attempt(lambda: "{a}".format()).error.message, "format: keyword a not found")
    assert.eq(attempt(lambda: [] % 1).error.message, "unknown binary op: list % int")
    assert.eq(attempt(lambda: [].format).error.message, "list has no .format field or method")
    sum, path, re = 1, 2, 3  # a flow's own names still win
    assert.eq(sum + path + re, 6)
---
def main(ctx):
    "{:5d}".format("x")  ### script: in \{:5d\}: the format d wants an int, not string
---
def main(ctx):
    "%9999999d" % 1  ### script: may be 1000000 at most
---
def main(ctx):
    assert.eq((sum([1, 2]), sum([0.5], 1), sum([[1], [2]], []), sum([])), (3, 1.5, [1, 2], 0))
    assert.eq([str(round(x)) for x in (0.5, 1.5, -2.5, 7)], ["0", "2", "-2", "7"])
    assert.eq([str(x) for x in (round(2.675, 2), round(1250, -2), round(2.0, 0), round(0.125, 2))], ["2.67", "1200", "2.0", "0.12"])
    assert.eq((math.ceil(1.2), math.floor(-1.2), math.sqrt(9), math.log10(1000), math.log(8, 2), math.isinf(math.inf)), (2, -2, 3.0, 3.0, 3.0, True))
    math.sqrt(-1)  ### script: math.sqrt: there is no finite result for \(-1,\)
---
WORD = re.compile(r"(?P<key>\w+)=(\d+)?", re.I)

def main(ctx):
    m = WORD.search("é a=1 b=")
    assert.eq((m.group(), m[1], m["key"], m.group(1, 2), m.span(), m.start(2), m.groupdict()), ("a=1", "a", "a", ("a", "1"), (3, 6), 5, {"key": "a"}))
    assert.eq(WORD.findall("a=1 b="), [("a", "1"), ("b", "")])
    assert.eq([m.groups() for m in WORD.finditer("a=1 b=")], [("a", "1"), ("b", None)])
    assert.eq((re.match("b", "ab"), re.fullmatch("a|ab", "ab")[0], re.fullmatch("a$", "a\n")), (None, "ab", None))
    assert.eq(re.search(r"(\d+) passed$", "3 passed\n").group(0, 1), ("3 passed", "3"))
    assert.eq(re.search(r"passed\Z", "passed\n"), None)
    assert.eq((re.findall(r"^\w", "ab\ncd"), re.findall(r"^\w", "ab\ncd", re.M), re.findall(r"\b\w", "ab cd")), (["a"], ["a", "c"], ["a", "c"]))
    assert.eq(re.sub("x*", "-", "abxd"), "-a-b--d-")
    assert.eq(re.sub(r"(?P<a>.)(.)", r"\2\g<a>$1\n", "abcd", count = 1), "ba$1\ncd")
    assert.eq(re.sub(r"\d", lambda m: str(int(m[0]) * 2), "a1b5"), "a2b10")
    assert.eq(re.split(r"\s*(,)\s*", "a , b,c", maxsplit = 1), ["a", ",", "b,c"])
    assert.eq(re.findall(re.escape("a.b-["), "a.b-[ axb-["), ["a.b-["])
    assert.eq(attempt(re.sub, "a", lambda m: fail("inner"), "a").error.kind, "failed")
    for pattern, advice in {"(?<=a)b": "no look-ahead", r"(a)\1": "no backreferences", "a{,3}": "{0,n}", "(": "missing closing )"}.items():
        assert.contains(attempt(re.compile, pattern).error.message, advice)
---
# A search that reads the text again for each match counts that work, and no attempt catches the limit.
def main(ctx):
    attempt(re.findall, "a*b|a", "a" * 100000)  ### limit: took 1000000 steps
---
def main(ctx):
    sum([[0] * 1000] * 10000, [])  ### limit: took 1000000 steps
---
def main(ctx):
    assert.eq((path.join("a", "b/", "c"), path.join("a", "/b"), path.join("", "a")), ("a/b/c", "/b", "a"))
    assert.eq((path.dirname("a/b.c"), path.dirname("a"), path.basename("a/b.c"), path.split("/a")), ("a", "", "b.c", ("/", "a")))
    assert.eq([path.splitext(p) for p in ("a.tar.gz", "d.d/.env", "a.b/c")], [("a.tar", ".gz"), ("d.d/.env", ""), ("a.b/c", "")])
    assert.eq((path.normpath("a/./b/../c/"), path.relpath("/a/b", "/a/c"), path.isabs("a")), ("a/c", "../b", False))
    assert.eq([path.match("**/*.{go,py}", p) for p in ("a.go", ".x/a.py", "a.c")], [True, True, False])
---
def main(ctx):
    noon = date.parse("2030-01-31T12:00:00Z")
    assert.eq(noon, 1896091200)
    for text in ("2030-01-31 12:00", "2030-01-31T14:00:00+02:00", "2030-01-31 07:00:00 -0500\n"):
        assert.eq(date.parse(text), noon)
    assert.eq(date.parse("31 Jan 2030", "%d %b %Y"), noon - 12 * 3600)
    assert.eq((date.format(noon + 0.5), date.format(noon, offset = "+05:30")), ("2030-01-31T12:00:00Z", "2030-01-31T17:30:00+05:30"))
    assert.eq(date.format(noon + 0.25, "%a %Y/%m/%d %H:%M:%S.%f"), "Thu 2030/01/31 12:00:00.250000")
    assert.eq((date.parts(noon).weekday, date.parts(noon, "+13:00").month), (3, 2))
    assert.contains(attempt(date.parse, "12 CST", "%H %Z").error.message, "use %z")
    assert.contains(attempt(date.format, noon * 1000).error.message, "want seconds since 1970")
    date.parse("2030-02-30")  ### script: is no date such as
---
def main(ctx):
    value = yaml.decode("base: &b {z: 1, a: 2.5}\nuse: {<<: *b, a: ~}\non: [yes, true, 2030-01-31, !Ref x, 123456789012345678901234567890]")
    assert.eq(str(value["base"]), '{"z": 1, "a": 2.5}')
    assert.eq(value["use"], {"z": 1, "a": None})
    assert.eq(value["on"], ["yes", True, "2030-01-31", "x", 123456789012345678901234567890])
    assert.eq((yaml.decode(""), yaml.decode("a: [", default = 7), yaml.decode_all("1\n---\n2")), (None, 7, [1, 2]))
    assert.eq(yaml.encode({"z": ["no", "1", 1.0, None], "a": "x\ny\n"}), 'z:\n  - "no"\n  - "1"\n  - 1.0\n  - null\na: |\n  x\n  y\n')
    assert.contains(attempt(yaml.decode, "a: 1\na: 2").error.message, 'line 2: the key "a" is there twice')
    assert.contains(attempt(yaml.decode, "&a [*a]").error.message, "holds itself")
    circle = []
    circle.append(circle)
    assert.contains(attempt(yaml.encode, circle).error.message, "holds itself")
---
# Aliases that double at each level run into a limit, which the default does not hide.
def main(ctx):
    text = "a0: &a0 x\n" + "".join(["a%d: &a%d [*a%d, *a%d]\n" % (i + 1, i + 1, i, i) for i in range(40)])
    yaml.decode(text, default = None)  ### limit: took 1000000 steps
---
# An output whose seconds were not recorded has None. They are never part of its text.
def main(ctx):
    output = ctx.workspace.exec("true")
    assert.eq(output.seconds, None)
    assert.true("seconds" not in str(output) + json.encode(output))
    ctx.workspace.glob("[a")  ### script: the pattern "\[a" is malformed
