def main(ctx):
    p = ctx.params
    assert.eq(str([p.i, p.f, p.b, p.s, p.c, p.l, p.d, p.n]), '[3, 2.0, True, "x", "b", ["y"], 90.0, None]')
    assert.eq(TOTAL, 3)

TOTAL = 0
for n in [1, 2]:
    TOTAL += n

flow(main, params = {
    "i": param.int(3), "f": param.float(2), "b": param.bool(True), "s": param.string("x"),
    "c": param.choice("b", ["a", "b"]), "l": param.list(["y"]), "d": param.duration("1m30s"), "n": param.int(None),
})
---
def main(ctx)  pass  ### script: want ':'
---
def main(ctx):
    slep(1)  ### script: undefined: slep
---
print("hello")  ### script: the top level of a flow can only declare
---
sleep(1)  ### script: the top level of a flow can only declare
---
load("other.star", "x")  ### script: this flow has no folder
---
while True: pass  ### limit: took 1000000 steps
---
def main(ctx):
    flow(main, name = "late")  ### script: not during a run

flow(main)
---
flow(lambda: 1)  ### script: must take one argument
---
flow(lambda task, agents: 1)  ### script: must take one argument
---
flow(lambda ctx, extra = 1, *rest: 1)
flow(lambda ctx: 1)  ### script: already declares "test"
---
flow(lambda ctx: 1, name = "a b")  ### script: cannot name a flow
---
flow(lambda ctx: 1, agent = {})  ### script: did you mean agents
---
flow(lambda ctx: 1, task = "optinal")  ### script: did you mean "optional"
---
flow(lambda ctx: 1, agents = {"a-b": agent()}, params = {"budget": param.int(1)})  ### script: cannot name a role.*reserved
---
flow(lambda ctx: 1, params = {"for": param.int(1)})  ### script: cannot name a param
---
flow(lambda ctx: 1, params = {"n": 3})  ### script: "n" is int, want param
---
flow(lambda ctx: 1, workspace = agent())  ### script: got agent.*want env
---
agent(needs = ["stear"])  ### script: did you mean "steer"
---
agent(local = "read", user = "all")  ### script: wider than local
---
env(online = "read")  ### script: use none or all
---
param.int("3")  ### script: default: got string, want int
---
param.int(0, min = 1)  ### script: the least is 1
---
param.float(1, min = 2, max = 1)  ### script: above max
---
param.string("", min = 1)  ### script: unexpected keyword
---
param.choice("c", ["a", "b"])  ### script: "c" is not a choice
---
param.choice("c")  ### script: missing the choices
