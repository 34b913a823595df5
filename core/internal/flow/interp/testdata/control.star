def main(ctx):
    good = attempt(lambda x, y: x + y, 1, y = 2)
    assert.eq((good.ok, good.value, good.error), (True, 3, None))
    bad = attempt(ctx.agents.a.turn, "FAIL throttled")
    assert.eq((bad.ok, bad.value, bad.error.kind, bad.error.message), (False, None, "throttled", "it broke"))
    own = attempt(fail, "no", value = {"n": 1})
    assert.eq((own.error.kind, own.error.message, own.value), ("failed", "no", {"n": 1}))
    assert.eq(attempt(int, "x").error.kind, "script")
    assert.eq(attempt(ctx.agents.a.turn, "FAIL budget").error.kind, "budget")  # a turn's own
    assert.fails(lambda: attempt(3), "want a function")
---
# fail(error) keeps the kind and the first place.
def main(ctx):
    bad = attempt(lambda: ctx.agents.a.turn("FAIL refused"))  ### refused: it broke$
    fail(bad.error)
---
def main(ctx):
    attempt(attempt, ctx.agents.a.turn, "FATAL budget")  ### budget: it is over
---
def main(ctx):
    print("a", 1, [None], sep = "-")
    sleep(0)
    sleep(1.5)
    sleep("1m")
    assert.eq(effects(), [["print", {"text": "a-1-[None]"}], ["sleep", {"for": 1500000000}], ["sleep", {"for": 60000000000}]])
    assert.fails(lambda: sleep(float("nan")), "not between")
    assert.fails(lambda: sleep(1e300), "not between")
---
def main(ctx):
    assert.eq(json.decode(json.encode({"a": [1, 2.5, None]})), {"a": [1, 2.5, None]})
    assert.eq(json.decode("{", default = 0), 0)
    assert.fails(lambda: json.decode("[" * (16 << 20)), "exceeded max depth")
    assert.eq(len(set([1, 1, 2])), 2)
---
# A value that holds itself can be printed.
def main(ctx):
    items = []
    items.append(attempt(lambda: items))
    assert.contains(str(items), "attempt(...)")
    assert.fails(lambda: json.encode(items), "cycle")
---
# An effect renews the allowance of steps, which is a million here.
def main(ctx):
    for _ in range(5):
        for _ in range(100000):
            pass
        print("alive")
---
def spin():
    while len("x"): pass  ### limit: took 1000000 steps

def main(ctx):
    attempt(spin)
---
def deeper(): attempt(deeper)  ### limit: nested more than 10000 deep

def main(ctx):
    deeper()
---
def main(ctx):
    max(range(1 << 60))  ### limit: use a while loop
---
# Runs share a module, so it is frozen.
SEEN = []

def main(ctx):
    SEEN.append(1)  ### script: frozen list
