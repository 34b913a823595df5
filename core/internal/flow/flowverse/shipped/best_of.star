"""Try the task several times at once, each in a clone, and apply the best try.

A try is out if it fails, changes nothing or fails the check. A judge picks among
the rest. The winner is merged into your files, with no commit; if it conflicts
with what you have changed meanwhile, nothing is touched. With -e pool=RUNTIME each
try gets a machine of its own.
"""

load("_check.star", "CHECK_PARAMS", "preflight_in_copy")
load("_failures.star", "each_hopefully", "patiently")
load("_fresh.star", "IGNORED", "advice", "changes_manifests", "check_afresh", "filling", "ignored_work", "name_some", "prepare", "using")

JUDGE = """Several agents did the same task, each in its own copy of this repository. Change nothing.

The task:
%s

Pick the try that does the whole task soundly; among equals, the simplest. Beware of
stubs, hard-coded results and weakened tests. Give its number, and say why.
"""

AGAIN = """

An earlier try at this was not fit to apply. What it did is in your working directory. This was the trouble:
%s"""

UNCOMMITTED = "The user's uncommitted work"

COMMITTED = """

The user had uncommitted changes. In your copy they are the last commit, "%s". Keep that commit.""" % UNCOMMITTED

# Of each patch, so many bytes go into the judge's prompt.
SHOWN = 40000

def on_machine(ctx, clone):
    """Returns a clone that nothing else needs, or with a pool an instance in its place."""
    return using(clone, ctx.envs.pool.instance) if ctx.envs.pool else clone

def new_entry(ctx, branch, item):
    """Returns the state of a try. The user's work is committed in its clone, or a worker's git stash would pass for deleting it."""
    clone = ctx.workspace.clone()
    note = COMMITTED if clone.commit_all(UNCOMMITTED) else ""
    return {"item": item, "clone": clone, "branch": branch, "note": note, "given": None, "answer": None, "ignored": []}

def switched(ctx, branch):
    """Returns a complaint if the checkout has left the branch that the tries were made for, or ""."""
    now = ctx.workspace.head()
    if now == branch:
        return ""
    names = (branch or "a detached HEAD", now or "a detached HEAD")
    return "the tries were made on %s, but you are now on %s; nothing was changed. Switch back, and run hmz exec --resume" % names

def require_branch(ctx, entry):
    complaint = switched(ctx, entry["branch"])
    if complaint:
        fail(complaint)

def take_turn(ctx, entry, prompt):
    """Has the worker take a turn at a try."""
    clone = entry["clone"]

    def turn(place):
        if entry["given"] == None or place != clone:
            entry["given"] = prepare(ctx, place)
        entry["answer"] = patiently(ctx.agents.worker, prompt, env = place).text
        entry["ignored"] = ignored_work(ctx, place, entry["given"], modified = True)
        if place != clone:
            clone.apply(place)

    status("working")
    entry["answer"] = None
    if ctx.envs.pool:
        using(ctx.envs.pool.instance(clone), turn, discard = False)  # frees the machine right after the turn, for another try
    else:
        turn(clone)

def objection(ctx, entry):
    """Returns why a try may not be applied, or "". It is checked on top of the user's files as they are now."""
    clone = entry["clone"]

    def bring_try(fresh):
        conflicts = fresh.apply(clone, conflicts = "mark").conflicts
        if conflicts:
            fail("it conflicts with what you have changed meanwhile in %s; nothing was changed" % name_some(conflicts))

    def new_copy():
        fresh = ctx.workspace.clone()
        filling(fresh, bring_try)
        return on_machine(ctx, fresh)

    status("checking")
    require_branch(ctx, entry)
    entry["checked_on"] = ctx.workspace.fingerprint() if ctx.params.check else None
    lost = "\n" + IGNORED % name_some(entry["ignored"]) if entry["ignored"] else ""
    if not clone.changes():
        ctx.workspace.apply(clone)  # writes nothing, but fails with a clear cause if the work lies inside a submodule
        return "it changed nothing" + lost
    if ctx.envs.pool:
        failure = check_afresh(ctx, clone, new_copy)  # what the worker installed or built has gone with its machine
        return failure + lost if failure else ""
    return check_afresh(ctx, clone, new_copy, installs = changes_manifests(clone), built = entry["ignored"])

def try_task(ctx, entry, prompt):
    """Fails unless the try is fit to apply. One that a resume takes up gets a turn only if it still needs one."""
    trouble = objection(ctx, entry) if entry["answer"] != None else None
    if trouble == "":
        return
    take_turn(ctx, entry, prompt + (AGAIN % trouble if trouble else ""))
    trouble = objection(ctx, entry)
    if trouble and entry["ignored"]:
        # The check may fail only because ignored files are missing, which the worker could not see in its own copy. It gets another turn.
        take_turn(ctx, entry, prompt + AGAIN % trouble)
        trouble = objection(ctx, entry)
    if trouble:
        fail(trouble)

def fit_tries(ctx, entries, prompt):
    """Returns the tries that are fit to apply, by number. With none it ends the run, and a resume tries them again."""
    while True:
        results = each_hopefully(entries, lambda entry: try_task(ctx, entry, prompt + entry["note"]), "fit to apply")
        complaint = switched(ctx, entries[0]["branch"])
        if complaint:
            halt(complaint)
            continue
        tries = {}
        for number, result in enumerate(results, 1):
            if result.ok:
                tries[number] = entries[number - 1]
            else:
                print("try %d is out: %s" % (number, result.error.message))
        if tries:
            return tries
        halt("none of the %d tries is fit to apply; the first: %s" % (len(results), results[0].error.message))

def judge(ctx, tries):
    if len(tries) == 1:
        return {"winner": tries.keys()[0], "why": "it is the only one left"}
    phase("judging")
    prompt = JUDGE % ctx.task
    for number, entry in tries.items():
        patch = entry["clone"].diff()
        prompt += "\n## Try %d, in %s\n\n%s" % (number, entry["clone"].workdir, patch[:SHOWN])
        if len(patch) > SHOWN:
            prompt += "\n(The patch goes on; read the rest in that folder.)\n"
        if entry["ignored"]:
            prompt += "\n(git ignores these files, so the work on them will be left behind: %s)\n" % name_some(entry["ignored"])
    return patiently(ctx.agents.judge, prompt, schema = {
        "type": "object",
        "required": ["winner", "why"],
        "additionalProperties": False,
        "properties": {"winner": {"type": "integer", "enum": tries.keys()}, "why": {"type": "string"}},
    }).value

def apply(ctx, best):
    """Merges the winner into the user's files. If those have changed since its check, it is checked again first."""
    for _ in range(3):
        require_branch(ctx, best)
        if not ctx.params.check or ctx.workspace.fingerprint() == best["checked_on"]:
            return ctx.workspace.apply(best["clone"])
        trouble = objection(ctx, best)
        if trouble:
            best["checked_on"] = None
            fail("with what you have changed meanwhile, the winner is not fit to apply; nothing was changed. " + trouble)
    fail("your files kept changing while the winner was checked with them; nothing was changed")

def insist(fn, *args):
    """Returns what fn does. If it fails, so does the run, with the clones kept, and a resume calls it again."""
    while True:
        tried = attempt(fn, *args)
        if tried.ok:
            return tried.value
        halt(tried.error)

def main(ctx):
    insist(ctx.workspace.changes)  # where git cannot tell what has changed, no try could be applied
    prompt = ctx.task + preflight_in_copy(ctx, lambda: on_machine(ctx, ctx.workspace.clone()))
    branch = ctx.workspace.head()
    items = [queued("try %d" % (i + 1)) for i in range(ctx.params.n)]
    entries = [new_entry(ctx, branch, item) for item in items]
    tries = fit_tries(ctx, entries, prompt)

    verdict = judge(ctx, tries)
    number = int(verdict["winner"])
    best = tries[number]
    print("try %d, in %s, wins: %s" % (number, best["clone"].workdir, verdict["why"]))
    for entry in tries.values():
        status("not picked", of = entry["item"])
    status("picked, but not applied yet", of = best["item"])
    winner(best["item"])

    phase("applying")
    applied = insist(apply, ctx, best)
    status("applied", of = best["item"])
    if best["ignored"]:
        print("the work on these files was not applied, since git ignores them or they are untracked and of 32 MiB or more: " + name_some(best["ignored"]))
    for note in advice(applied.files):
        print("try %d is applied; %s" % (number, note))
    for entry in entries:
        entry["clone"].remove()
    return {"winner": number, "why": verdict["why"], "answer": best["answer"], "files": applied.files}

flow(
    main,
    agents = {"worker": agent(), "judge": agent(local = "read")},
    envs = {"pool": env(pool = True, optional = True)},
    params = {
        "n": param.int(3, min = 1, max = 64, help = "how many tries run at once", fixed = True),
        "check": param.string("", help = "a command that a try must pass"),
    } | CHECK_PARAMS,
)
