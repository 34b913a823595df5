flow(lambda ctx: None, envs = {"workspace": env()})  ### script: "workspace" is reserved
---
flow(lambda ctx: None, workspace = env(image = "debian"))  ### script: belong in envs=
---
assert.fails(lambda: env(cpus = -1), "cannot be negative")
assert.fails(lambda: env(memory = 16), "less than 1 MiB; give a unit")
assert.fails(lambda: env(memory = "16 gigs"), "want bytes or a string")
assert.fails(lambda: env(memory = "nan"), "want bytes or a string")
assert.fails(lambda: env(memory = "1e30T"), "want bytes or a string")

def main(ctx):
    assert.eq(ctx.envs.spare, None)

flow(main, envs = {"spare": env(optional = True, cpus = 2, memory = "1.5 GiB", gpus = 1, image = "debian")})
---
def main(ctx):
    w = ctx.workspace
    w.worktree()
    w.worktree("v1", dir = "../t", copy = [])
    w.apply(w, conflicts = "mark")
    assert.eq(effects(), [
        ["worktree", {"env": "workspace", "kind": "worktree", "ref": "HEAD", "copy": [".env"]}],
        ["worktree", {"env": "workspace", "kind": "worktree", "ref": "v1", "path": "../t"}],
        ["apply", {"env": "workspace", "source": "workspace", "mark": True}],
    ])
    assert.fails(w.remove, "only what clone")
    assert.fails(w.subdir("a").remove, "only what clone")
    assert.fails(lambda: w.apply("clone"), "want an environment")
    assert.fails(lambda: w.apply(w, conflicts = "mrak"), 'did you mean "mark"')
