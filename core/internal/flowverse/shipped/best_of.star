"""Try the task several times at once, each in a clone, and apply the best try.

A try is out if it fails, changes nothing or fails the check. A judge picks among
the rest. The winner is merged into your files, with no commit; if it conflicts
with what you have changed meanwhile, nothing is touched. With -e pool=RUNTIME each
try gets a machine of its own.
"""

load("_check.star", "CHECK_PARAMS", "require_check", "run_check")
load("_failures.star", "each_hopefully", "patiently")

JUDGE = """Several agents did the same task, each in its own copy of this repository. Change nothing.

The task:
%s

Pick the try that does the whole task soundly; among equals, the simplest. Beware of
stubs, hard-coded results and weakened tests. Give its number, and say why.
"""

# Of each patch, so many bytes go into the judge's prompt.
SHOWN = 40000

def work(ctx, place):
    answer = patiently(ctx.agents.worker, ctx.task, env = place).text
    patch = place.diff()
    if not patch:
        fail("it changed nothing")
    failed = run_check(ctx, place)
    if failed:
        fail(failed["report"])
    return {"answer": answer, "patch": patch}

def try_task(ctx, clone):
    if not ctx.envs.pool:
        return dict(work(ctx, clone), clone = clone)

    # The machine goes back as soon as the try is over, for one that waits.
    instance = ctx.envs.pool.instance(clone)
    tried = attempt(lambda: (work(ctx, instance), clone.apply(instance))[0])
    instance.remove()
    if not tried.ok:
        fail(tried.error)
    return dict(tried.value, clone = clone)

def judge(ctx, tries):
    if len(tries) == 1:
        return {"winner": tries.keys()[0], "why": "it is the only one left"}
    prompt = JUDGE % ctx.task
    for number, entry in tries.items():
        prompt += "\n## Try %d, in %s\n\n%s" % (number, entry["clone"].workdir, entry["patch"][:SHOWN])
        if len(entry["patch"]) > SHOWN:
            prompt += "\n(The patch goes on; read the rest in that folder.)\n"
    return patiently(ctx.agents.judge, prompt, schema = {
        "type": "object",
        "required": ["winner", "why"],
        "additionalProperties": False,
        "properties": {"winner": {"type": "integer", "enum": tries.keys()}, "why": {"type": "string"}},
    }).value

def main(ctx):
    require_check(ctx)
    clones = [ctx.workspace.clone() for _ in range(ctx.params.n)]
    results = each_hopefully(clones, lambda clone: try_task(ctx, clone))
    tries = {}
    for number, result in enumerate(results, 1):
        if result.ok:
            tries[number] = result.value
        else:
            print("try %d is out: %s" % (number, result.error.message))
    if not tries:
        fail("none of the %d tries is fit to apply; the first: %s" % (len(results), results[0].error.message))

    verdict = judge(ctx, tries)
    number = int(verdict["winner"])
    winner = tries[number]
    print("try %d, in %s, wins: %s" % (number, winner["clone"].workdir, verdict["why"]))

    # A conflict ends the run here, with the clones kept for --resume.
    applied = ctx.workspace.apply(winner["clone"])
    for clone in clones:
        clone.remove()
    return {"winner": number, "why": verdict["why"], "answer": winner["answer"], "files": applied.files}

flow(
    main,
    agents = {"worker": agent(), "judge": agent(local = "read")},
    envs = {"pool": env(pool = True, optional = True)},
    params = {
        "n": param.int(3, min = 1, max = 64, help = "how many tries run at once"),
        "check": param.string("", help = "a command that a try must pass"),
    } | CHECK_PARAMS,
)
