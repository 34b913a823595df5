def listing(ctx):
    sleep(ctx.params.after)
    return ctx.forge.issues(label = "hmz", strangers = ctx.params.strangers)

def reading(ctx):
    return ctx.forge.issue(1, strangers = ctx.params.strangers)

def commenting(ctx):
    ctx.forge.comment(1, "first", key = "once")
    ctx.forge.comment(1, "second", key = "once")
    ctx.forge.comment(1, "plain")
    ctx.forge.comment(1, "plain")
    return ctx.forge.issue(1).comments

def change(ctx, base, text):
    tree = ctx.workspace.worktree(ref = base)
    tree.write("a", text)
    return ctx.workspace.branch().commit(tree, base, text).commit

def tending(ctx):
    """Publishes twice, an hour apart. The task says what the second commit builds on."""
    first = change(ctx, ctx.forge.fetch(), "one")
    number = ctx.forge.publish(first, ctx.params.branch, title = ctx.params.title, body = "Text").number
    states = [check.state for check in ctx.forge.pull(number).checks]
    sleep("1h")
    pull = ctx.forge.pull(number)
    logs = [ctx.forge.log(check) for check in pull.checks if check.state == "failed"]
    base = ctx.forge.fetch(pull.branch) if ctx.task == "fetched" else first
    ctx.forge.publish(change(ctx, base, "two"), pull.branch)
    return {"states": states, "logs": logs, "reviews": [review.body for review in pull.reviews]}

def finding(ctx):
    pull = ctx.forge.find_pull("hmz/old")
    return [ctx.forge.find_pull("hmz/none"), ctx.forge.fetch("hmz/none"), pull.state, ctx.workspace.worktree(ref = ctx.forge.fetch("hmz/old")).read("a")]

def misusing(ctx):
    forge = ctx.forge
    return [attempt(call).error.message for call in [
        lambda: forge.issue("1"),
        lambda: forge.comment(1, " "),
        lambda: forge.publish(None, "hmz/a"),
        lambda: forge.log("test"),
        lambda: forge.pull(7),
    ]]

def undeclared(ctx):
    return [attempt(ctx.forge.issues).error.message, attempt(call, ":reading").error.message]

STRANGERS = {"strangers": param.bool(False)}

flow(listing, params = dict(STRANGERS, after = param.int(0)), task = "none", forge = True)
flow(reading, name = "reading", params = STRANGERS, task = "none", forge = True)
flow(commenting, name = "commenting", task = "none", forge = True)
flow(tending, name = "tending", task = "optional", params = {"branch": param.string("hmz/a"), "title": param.string("Title")}, forge = True)
flow(finding, name = "finding", task = "none", forge = True)
flow(misusing, name = "misusing", task = "none", forge = True)
flow(undeclared, name = "undeclared", task = "none")
