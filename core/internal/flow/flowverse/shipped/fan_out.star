"""Do the task for each item that a command lists, side by side, then merge them one by one.

Each line that the command prints is an item; it stands for {item} in the task.
Each is done in its own worktree, then merged, checked again and committed on the
branch that the run began on. The worker resolves conflicts. The work on an item
that fails stays on a branch under hmz/fan_out/, and a resume tries it again. Your
uncommitted changes are left alone.
"""

load("_failures.star", "each_hopefully", "hopefully", "tail")
load("_items.star", "PARAMS", "conclude", "do", "finish", "is_open", "land", "new_job", "open_branch", "preflight", "report")
load("_quoting.star", "unquote")
load("_unrunnable.star", "complaint_of")

# The number of items is capped because each has a worktree until the merges begin.
MOST_ITEMS = 1000

def item_in(ctx, line):
    """Returns the line less the spaces around it, unless those are part of a file's name."""
    if line != line.strip() and ctx.workspace.exec(["test", "-e", "./" + line], housekeeping = True).status == 0:
        return line
    return unquote(line.strip())

def try_listing(ctx):
    """Returns the items, and why they cannot be worked on, or ""."""
    command = ctx.params.items
    listed = ctx.workspace.exec(command)

    # grep and linters exit with 1 to say what they found, or that they found nothing.
    only_complained = listed.stderr.strip() and not listed.stdout.strip()
    if listed.status > 1 or listed.status == 1 and only_complained:
        return [], "`%s` failed with status %d: %s" % (command, listed.status, tail(listed).strip())
    if only_complained and complaint_of(command, listed):  # a pipeline has the status of its last program
        return [], "`%s` cannot be run: %s" % (command, complaint_of(command, listed))
    text = listed.stdout.removeprefix("\ufeff")
    lines = text.split("\0") if "\0" in text else [line.removesuffix("\r") for line in text.split("\n")]
    items = list(set([line for line in lines if line.strip()]))
    if len(items) > MOST_ITEMS:
        return [], "`%s` lists %d items, and the most is %d; narrow it, as with head" % (command, len(items), MOST_ITEMS)
    return items if "\0" in text else list(set([item_in(ctx, line) for line in items])), ""

def list_items(ctx):
    while True:
        items, obstacle = try_listing(ctx)
        if not obstacle:
            return items
        halt(obstacle)

def job_for(ctx, branch, item, note):
    task = ctx.task.replace("{item}", item) if "{item}" in ctx.task else "%s\n\nThe item: %s" % (ctx.task, item)
    prompt = task + "\n\nOther agents have the other items, so keep to this one. Do not commit." + note
    job = new_job(branch, "hmz/fan_out/", item, task, prompt)
    job["item"] = queued(item)
    return job

def merge(ctx, job):
    status("merging")
    finish(ctx, job, hopefully(land, ctx, job))
    report(job)

def main(ctx):
    branch = open_branch(ctx)
    items = list_items(ctx)
    if not items:
        print("`%s` lists nothing to do." % ctx.params.items)
        return []

    # What the check said of the first item would mislead the others' workers.
    note = preflight(ctx, branch, items[0])
    jobs = [job_for(ctx, branch, item, note if item == items[0] or "ITEM" not in note and items[0] not in note else "") for item in items]

    while True:
        open_jobs = [job for job in jobs if is_open(job)]
        results = each_hopefully(open_jobs, lambda job: do(ctx, job), "not merged yet", limit = ctx.params.limit)
        for job, done in zip(open_jobs, results):
            if done.ok:
                work(job["item"], merge, ctx, job)
            else:
                finish(ctx, job, done)
                report(job)
        rows = conclude([job["row"] for job in jobs])
        if rows != None:
            return rows

flow(
    main,
    agents = {"worker": agent()},
    params = {
        "items": param.string(help = "a command that prints one item a line", fixed = True),
        "limit": param.int(4, min = 1, help = "how many items are worked on at once"),
    } | PARAMS,
)
