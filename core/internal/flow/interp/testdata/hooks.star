# The four moments around a turn.
def main(ctx):
    a, seen = ctx.agents.a, []
    a.on("session_start", lambda e: {"context": "before"})
    a.on("user_prompt_submit", lambda e: seen.append(e.prompt) or {"context": "after"})
    a.on("stop", lambda e: {"block": e.again < 1, "reason": "more than " + e.said[:6]})
    a.on("session_end", lambda e: seen.append(e.session == session))
    session = a.session()
    answer = session.turn("one")
    assert.eq((answer.text, answer.usage.output_tokens), ("more than before", 200))
    a.on("stop", None)
    assert.eq(session.turn("two").text, "two\n\nafter")
    session.close()
    session.close()
    assert.eq(seen, ["one", "two", True])
    assert.eq(effects()[0][1]["prompt"], "before\n\none\n\nafter")
---
def main(ctx):
    ctx.agents.a.on("user_prompt_submit", lambda e: {"block": True, "reason": "rude"})
    assert.eq(ctx.agents.b.turn("another's").text, "another's")
    ctx.agents.a.derive(local = "read").turn("x")  ### denied: rude
---
def main(ctx):
    ctx.agents.a.on("stopp", print)  ### script: did you mean "stop"
---
def main(ctx):
    ctx.agents.a.on("pre_tool_use", print)  ### unsupported: cli lacks
---
def main(ctx):
    ctx.agents.a.on("stop", lambda e: {"blok": True})
    ctx.agents.a.turn("x")  ### script: did you mean "block"
---
def main(ctx):
    ctx.agents.a.on("stop", lambda e: {"block": True})
    ctx.agents.a.turn("x")  ### script: no reason
---
def main(ctx):
    ctx.workspace.verify("x", artifacts = ["a/../../b"])  ### script: not inside the folder
---
flow(print, params = {"p": param.private("~/.ssh")})  ### script: only the user
