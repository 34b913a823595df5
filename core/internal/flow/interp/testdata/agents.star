# What ctx holds.
def main(ctx):
    assert.eq(ctx.task, "the task")
    a = ctx.agents.a
    assert.eq((a.role, a.cli, a.model, a.effort), ("a", "cli", "big", "high"))
    assert.eq(ctx.agents.spare, None)
    assert.eq(str(ctx.budget), "budget(cost = None, duration = 3600.0, graceful = True, output_tokens = None, quota = None, reserve = None)")
    assert.true(not hasattr(ctx, "tusk"))
---
# Sessions are numbered as they are made, and agent.turn closes its own.
def main(ctx):
    first, second = ctx.agents.a.session(), ctx.agents.b.session()
    assert.eq(effects(), [])
    answer = second.turn("hello")
    assert.eq((answer.text, answer.value), ("hello", None))
    assert.eq((answer.usage.input_tokens, answer.usage.output_tokens, answer.usage.cost), (7, 100, None))
    ctx.agents.a.turn("once")
    first.close()  # the world never heard of it
    second.close()
    second.close()
    assert.eq(effects(), [
        ["turn", {"session": {"id": "0/2", "role": "b", "env": "workspace"}, "prompt": "hello"}],
        ["turn", {"session": {"id": "0/3", "role": "a", "env": "workspace"}, "prompt": "once", "last": True}],
        ["close", {"session": "0/2"}],
    ])
    second.turn("again")  ### script: the session is closed
---
def main(ctx):
    answer = ctx.agents.a.turn('{"n": 123456789012345678901234567890}', schema = {"type": "object"})
    assert.eq(answer.value["n"], 123456789012345678901234567890)
    assert.eq(effects()[0][1]["schema"], {"type": "object"})
    ctx.agents.a.turn("x", budget = {"duration": 90, "output_tokens": "2k", "cost": None})
    budget = effects()[0][1]["budget"]
    assert.eq((budget["output_tokens"], budget["graceful"]), (2000, False))
---
def main(ctx):
    ctx.agents.a.turn("x", budget = {"costs": 1})  ### script: did you mean "cost"
---
def main(ctx):
    ctx.agents.a.turn("x", schema = {"properties": {"ok": {"type": "bool"}}})  ### script: no type "bool"
---
def main(ctx):
    ctx.agents.a.turn("x", shema = {})  ### script: did you mean schema
---
def main(ctx):
    ctx.agents.spar  ### script: agents.star:\d+:\d+: ctx.agents has no .spar.*did you mean .spare
---
def main(ctx):
    ctx.agents.a.turn(" \n")  ### script: the prompt is empty
---
def main(ctx):
    ctx.agents.a.turn("x" * (16 << 20))
    ctx.agents.a.turn("x" * ((16 << 20) + 1))  ### limit: 16 MiB
---
def helper(agent):
    agent.turn("FAIL refused")  ### refused: it broke$

def main(ctx):
    helper(ctx.agents.a)
