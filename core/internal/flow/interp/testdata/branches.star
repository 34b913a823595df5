def main(ctx):
    turn = ctx.agents.a.turn
    assert.eq(parallel([lambda: turn("one").text, lambda: 2]), ["one", 2])
    assert.eq(parallel([]), [])
    tried = each(["x", "FAIL refused", "y"], lambda prompt: turn(prompt).text, limit = 2)
    assert.eq([r.value if r.ok else r.error.kind for r in tried], ["x", "refused", "y"])
    assert.eq(len(each(range(10000), str, limit = 64)), 10000)
---
# A limit holds, and branches share their flow's values.
def main(ctx):
    running, most = [], [0]
    def work(item):
        running.append(item)
        most[0] = max(most[0], len(running))
        sleep(1)
        running.remove(item)
    each(range(9), work, limit = 3)
    assert.eq(most, [3])
---
# A loser, or the sibling of an error, does nothing more, whatever it attempts.
def main(ctx):
    def stubborn():
        while True:
            attempt(ctx.agents.a.turn, "again")
    assert.eq(race([stubborn, lambda: each([1], lambda _: stubborn()), lambda: "first"]), "first")
    assert.eq(len(effects()), 1)
    assert.eq(attempt(parallel, [stubborn, lambda: fail("no")]).error.message, "no")
    assert.eq(attempt(race, [stubborn, lambda: fail("no")]).error.message, "no")
---
def main(ctx):
    each([1], lambda _: ctx.agents.a.turn("FATAL budget"))  ### budget: it is over
---
def main(ctx):
    def split(_):
        each([1, 2], split)  ### limit: more than 4096 branches
    attempt(split, 0)
---
def main(ctx):
    while True: parallel([list])  ### limit: steps without
---
def main(ctx):
    parallel([ctx.agents.a.turn("now")])  ### script: write lambda
---
def main(ctx):
    s = ctx.agents.a.session()
    parallel([lambda: s.turn("one"), lambda: s.turn("two")])  ### script: in a turn already
---
def main(ctx):
    s = ctx.agents.a.session()
    assert.contains(attempt(s.fork).error.message, "nothing to fork")
    assert.contains(attempt(s.steer, "left").error.message, "no running turn")
    parallel([lambda: s.turn("one"), lambda: s.steer("left")])
    assert.eq(sorted([op for op, _ in effects()]), ["steer", "turn"])
    early, late = s.fork(), s.fork()
    early.turn("two")
    assert.eq(effects()[0][1]["session"]["parent"], "0/1")
    s.turn("three")
    late.turn("four")  ### script: has gone on since
---
def sub(ctx):
    return [ctx.agents.judge.role, ctx.agents.judge.model, ctx.agents.judge.turn(ctx.task).text, ctx.params.n, ctx.budget.cost]

def main(ctx):
    judge = {"judge": ctx.agents.a}
    assert.eq(call(":sub", "go", agents = judge, params = {"n": 2}, budget = {"cost": 3}), ["judge", "big", "go", 2, 3.0])
    assert.eq([op for op, _ in effects()], ["call", "turn", "return"])
    assert.eq(attempt(call, ":sub", "FAIL refused", agents = judge).error.kind, "refused")
    for message, args in {
        "role judge has no agent": {},
        'no role "jugde"': {"agents": {"jugde": ctx.agents.a}},
        "not a whole number": {"agents": judge, "params": {"n": "x"}},
        "but b has only local=read": {"agents": {"judge": ctx.agents.b}},
    }.items():
        assert.contains(attempt(call, ":sub", "go", **args).error.message, message)
    assert.contains(attempt(call, ":alone", agents = judge).error.message, 'no role "judge"; it declares none')
    assert.contains(attempt(call, ":picky", agents = judge).error.message, "which its fallback other lacks")

flow(main, agents = {"a": agent(), "b": agent(local = "read")})
flow(lambda ctx: None, name = "alone", task = "none")
flow(lambda ctx: None, name = "picky", task = "none", agents = {"judge": agent(needs = ["fork"])})
flow(sub, name = "sub", agents = {"judge": agent()}, params = {"n": param.int(1)})
---
def main(ctx):
    attempt(call, ":test")  ### limit: more than 64 deep
