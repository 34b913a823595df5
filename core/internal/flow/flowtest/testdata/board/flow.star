"""Flows that name their work."""

def fixing(ctx):
    def fix(file):
        phase("edit")
        ctx.agents.a.turn(file)
        phase("check")
        if ctx.workspace.exec("test " + file).status != 0:
            status("the check failed", state = "failed")
            return
        housekeeping(each, [1], lambda _: ctx.workspace.exec("git gc"), name = False)
        status("about to end")

    phase("fix")
    each(["a.go", "b.go", "a.go"], fix, limit = 1)
    winner("a.go (2)")
    phase(None)
    ctx.workspace.exec("git status", housekeeping = True)

def naming(ctx):
    loop = []
    loop.append(loop)
    each([{"size": 1, "title": "T"}, {"k": "v"}, ("x", 2), 3, None, loop, ctx.agents.a, naming], lambda _: None)
    each([{"n": 1}], lambda _: None, name = lambda item: "n%d" % item["n"])

def ending(ctx):
    attempt(work, "raises", fail, "no\nluck")
    race([lambda: each(["slow", "never"], lambda _: sleep(10), limit = 1), lambda: sleep(1)])
    later, skipped = queued("later"), queued("skipped")
    status("done already", state = "done", of = skipped)
    for _ in range(2):
        work(later, sleep, 5)
    work("waits", status, "waiting for CI", state = "queued")

def inner(ctx):
    for _ in range(3):
        phase("round")
        ctx.agents.a.turn("go")
        phase("rest")

def calling(ctx):
    phase("outer")
    work("sub", call, ":inner", "task")
    ctx.agents.a.turn("after")

def halting(ctx):
    def step(name):
        ctx.agents.a.turn(name)
        if name == "second":
            halt("look")
            ctx.agents.a.turn(name)

    each(["first", "second"], step, limit = 1)

def mistaken(ctx):
    each(["one"], lambda _: None)
    {
        "winner": lambda: winner("onee"),
        "state": lambda: status("x", state = "fine"),
        "work": lambda: work("x", 1),
        "name": lambda: each([1], str, name = "x"),
        "phase": lambda: phase(""),
    }[ctx.task]()

for function in [fixing, naming, ending, inner, calling, halting, mistaken]:
    flow(function, name = str(function)[len("<function "):-1], agents = {"a": agent()})
