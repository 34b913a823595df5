"""Work through a Markdown checklist, with a review and a commit for each item.

Each open item is done in a worktree, checked and reviewed, committed on the branch
that the run began on, and ticked. An item that fails stops the run or is skipped;
its work stays on a branch under hmz/plan/, and a resume tries it again. Your
uncommitted changes are left alone. The task, if there is one, is advice for every item.
"""

load("_checklist.star", "tick_edits")
load("_failures.star", "hopefully", "patiently")
load("_fresh.star", "ignored_work", "name_some")
load("_items.star", "PARAMS", "conclude", "do", "finish", "is_open", "land", "new_job", "open_branch", "preflight", "report", "row", "tidy")
load("_plan_file.star", "left_open", "named_rows", "read_plan", "report_nothing_to_do", "task_of", "work_prompt")
load("_review.star", "REVIEW", "VERDICT")

def plan_path(ctx):
    """Returns the plan's path as changes() would name it."""
    parts = ctx.params.file.removeprefix(ctx.workspace.workdir + "/").split("/")
    return "/".join([part for part in parts if part not in ("", ".")])

def is_checked_out(branch):
    tip = attempt(branch.tip)  # the user may have deleted the branch
    return tip.ok and tip.value.checked_out

def ticks_for(ctx, env, item):
    """Returns the edits that tick the item in env's plan as it is now; None if env has no plan."""
    data = attempt(env.read, plan_path(ctx))
    return tick_edits(data.value, item) if data.ok else None

def tick_in_commit(ctx, tree, item):
    """Ticks the item in a worktree, if the plan is committed and has it. Returns the paths that this changed."""
    edits = ticks_for(ctx, tree, item)
    if not edits:
        return []
    before = tree.changes()
    tree.patch(plan_path(ctx), edits)
    return [path for path in tree.changes() if path not in before]  # the plan may be a link, and then its target is what changed

def tick_in_checkout(ctx, job, item):
    """Ticks what the item's commit could not, such as a plan that is not committed."""
    for _ in range(3):  # tries again if the user is editing the plan at the same time
        edits = ticks_for(ctx, ctx.workspace, item)
        if not edits or job["amended"] and not is_checked_out(job["branch"]):
            return  # nothing to tick, or another branch is checked out and the plan there is not ours to edit
        ticked = attempt(ctx.workspace.patch, plan_path(ctx), edits)
        if not ticked.ok and ticked.error.kind == "denied":
            print("%s is done, so tick it yourself: %s" % (item["title"], ticked.error.message))
            return
        if not ticked.ok:
            fail(ticked.error)
        if ticked.value:
            return

def review(ctx, job):
    prompt = REVIEW % (job["task"], job["account"])
    ignored = [] if ctx.params.check else ignored_work(ctx, job["tree"], job["given"])
    if ignored:
        prompt += "\n\ngit ignores these new files, so they will not be committed. The task is not done if it needs them: " + name_some(ignored)
    verdict = patiently(ctx.agents.reviewer, prompt, env = job["tree"], schema = VERDICT).value
    return "" if verdict["done"] else verdict["notes"].strip() or "The reviewer says that the item is not done."

def job_for(ctx, target, plan, item, note):
    job = new_job(
        target,
        "hmz/plan/",
        item["title"],
        task_of(ctx, item),
        work_prompt(ctx, plan, item) + note,
        review = lambda job: review(ctx, job),
        amend = lambda tree: tick_in_commit(ctx, tree, item),
        spare = [plan_path(ctx)],
        optional = item["optional"],
    )
    job["item"] = queued(item["title"])
    return job

def do_and_land(ctx, job):
    do(ctx, job)
    return land(ctx, job)

def try_item(ctx, item, job):
    housekeeping(print, "%s:%d: %s" % (ctx.params.file, item["line"], item["title"]))
    finish(ctx, job, hopefully(do_and_land, ctx, job))
    if job["row"]["result"] == "done":
        tick_in_checkout(ctx, job, item)
    report(job)

def go_through(ctx, items, jobs, resumed):
    """Tries each item that is not done, and returns a row for every item."""
    rows, stopped = [], False
    for item, job in zip(items, jobs):
        if is_open(job) and resumed and is_checked_out(job["branch"]) and ticks_for(ctx, ctx.workspace, item) == []:
            kept = job["row"]["branch"] if job["row"] else None
            job["row"] = dict(row(item["title"], "skipped", "it has been ticked or removed meanwhile"), branch = kept)
            report(job)
        if is_open(job) and not stopped:
            work(job["item"], try_item, ctx, item, job)
            stopped = is_open(job) and ctx.params.on_failure == "stop"
        rows.append(job["row"] or row(item["title"], "not started"))
    return rows

def main(ctx):
    data = attempt(ctx.workspace.read, ctx.params.file).value
    plan = read_plan(ctx)
    if not plan["items"]:
        return report_nothing_to_do(ctx, plan)
    target = open_branch(ctx)
    branch = target["branch"]
    note = preflight(ctx, target, plan["items"][0]["title"])

    # The run may have been halted since the plan was read, even while another run did the items.
    if attempt(ctx.workspace.read, ctx.params.file).value != data and is_checked_out(branch):
        plan = read_plan(ctx)
        if not plan["items"]:
            return report_nothing_to_do(ctx, plan)
    jobs = [job_for(ctx, target, plan, item, note if i == 0 else "") for i, item in enumerate(plan["items"])]

    resumed = False
    while True:
        rows = go_through(ctx, plan["items"], jobs, resumed)
        tidy(target)
        rows = conclude(rows + (left_open(ctx, plan) if is_checked_out(branch) else named_rows(ctx, plan)))
        if rows != None:
            return rows
        resumed = True

flow(
    main,
    task = "optional",
    agents = {"worker": agent(), "reviewer": agent(local = "read")},
    params = {
        "file": param.string("PLAN.md", help = "the checklist", fixed = True),
        "on_failure": param.choice("stop", ["stop", "skip"], help = "what follows an item that fails"),
    } | PARAMS,
)
