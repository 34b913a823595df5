def stage(ctx):
    return ctx.agents.a.turn(ctx.task).text

def racing(ctx):
    began = now()
    winner = race([lambda: ctx.agents.a.turn("go").text, lambda: ctx.workspace.exec("slow", timeout = 100).stdout])
    return [winner, now() - began]

def steering(ctx):
    session = ctx.agents.a.session()
    parallel([lambda: session.turn("go"), lambda: (sleep(5), session.steer("left"))])
    session.fork().turn("again")
    return ctx.usage()

def spender(ctx):
    while True:
        attempt(ctx.agents.b.turn, "more")
        sleep(1)

def calling(ctx):
    called = attempt(call, ":spender", agents = {"b": ctx.agents.a}, budget = json.decode(ctx.task))
    return [called.error.message, ctx.agents.a.turn("after").text]

def asking(ctx):
    return [attempt(ctx.human.ask, "soon?", timeout = 5).error.kind, ctx.human.confirm("sure?"), ctx.human.ask("more?"), ctx.usage().seconds]

def filing(ctx):
    clone = ctx.workspace.clone(id = "x")
    clone.subdir("sub").write("new", "1")
    ref = clone.snapshot()
    clone.exec("rm old")
    patch = clone.diff(since = ref)
    ctx.workspace.apply(ctx.workspace.clone(id = "x"))
    clone.rewind(clone.snapshots()[0])
    ctx.envs.data.write("copy", clone.read("old") + ctx.envs.data.read("seed"))
    clone.remove()
    return [patch, ctx.envs.spare, [attempt(env.read, path).error.kind for env, path in [(clone, "old"), (ctx.workspace, "../x"), (ctx.workspace, "old")]]]

[flow(f, name = str(f)[len("<function "):-1], task = "optional", agents = {"a": agent()}) for f in [stage, racing, steering, calling, asking]]
flow(spender, name = "spender", task = "none", agents = {"b": agent()})
flow(filing, name = "filing", envs = {"data": env(), "spare": env(optional = True)})

def hooked(ctx):
    def guard(call):
        sleep(3)
        return {"block": "rm" in call.command, "reason": "no rm"}

    def double(n = 0):
        return 2 * n

    ctx.agents.a.on("pre_tool_use", guard)
    ctx.agents.a.tool(double)
    ctx.agents.a.turn("go")
    return ctx.workspace.verify("check", artifacts = ["src", "*.md"], files = {"src/t": "ours"}).status

flow(hooked, name = "hooked", task = "none", agents = {"a": agent()})

def halting(ctx):
    ctx.agents.a.turn("once")
    while ctx.workspace.exec(ctx.params.check).status:
        attempt(halt, "still red", value = ctx.params.check)
    return "green"

flow(halting, name = "halting", agents = {"a": agent()}, params = {"check": param.string("test")})
