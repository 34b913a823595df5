"""Work through a Markdown checklist, with a review and a commit for each item.

Each open item is done in a worktree, checked and reviewed, committed on your
branch, and ticked. An item that fails stops the run or is skipped, and its work
stays on a branch under hmz/plan/. Your uncommitted changes are left alone. The
task, if there is one, is advice for every item.
"""

load("_checklist.star", "tick_edits")
load("_failures.star", "hopefully", "patiently")
load("_items.star", "PARAMS", "begin", "check_repository", "conclude", "failing", "finish", "git", "land", "row", "work")
load("_plan_file.star", "left_open", "read_plan", "report_nothing_to_do", "task_of", "work_prompt")
load("_review.star", "REVIEW", "VERDICT")

# Replaces one box, if it is still as it was read. To write back what read() gave would undo
# an edit made meanwhile, and replace any secret with its mask. $4 and $5 are printf's formats.
TICK = """file=$1 at=$2 size=$3
[ "$(dd if="$file" bs=1 skip=$at count=$size | od -b)" = "$(printf "$4" | od -b)" ] || exit 0
[ $(printf "$5" | wc -c) = $size ] && { printf "$5" | dd of="$file" bs=1 seek=$at conv=notrunc; exit; }
new=$(mktemp) || exit
{ dd if="$file" bs=1 count=$at && printf "$5" && tail -c +$((at + size + 1)) "$file"; } >"$new" && cat "$new" >"$file" && rm "$new\""""

def octal(text):
    return "".join(["\\%o" % octet for octet in text.elem_ords()])

def tick(env, file, item):
    """Ticks the item's boxes. It looks afresh, since the plan may have been edited."""
    for at, old, new in reversed(tick_edits(env.read(file), item)):
        env.exec(["sh", "-c", TICK, "sh", file, str(at), str(len(old)), octal(old), octal(new)], check = True)

def do(ctx, job, plan, item):
    file, tree = ctx.params.file.removeprefix(ctx.workspace.workdir + "/"), job["tree"]

    def review(account):
        verdict = patiently(ctx.agents.reviewer, REVIEW % (job["task"], account), env = tree, schema = VERDICT).value
        return "" if verdict["done"] else verdict["notes"].strip() or "The reviewer says that the item is not done."

    def tick_in_commit(stage):
        # A plan with uncommitted edits is the user's to commit.
        if git(ctx.workspace, "ls-files", "--", file) and not git(ctx.workspace, "status", "--porcelain", "--", file):
            tick(stage, file, item)

    def declined():
        return item["optional"] and not tree.diff(since = job["base"])

    def objection(account):
        if declined():
            return ""
        return failing(ctx, job, tree) or review(account)

    work(ctx, tree, work_prompt(ctx, plan, item), objection)
    if declined():
        return row(item["title"], "skipped", "it is optional, and the worker left it")
    return land(ctx, job, tick_in_commit)

def main(ctx):
    plan = read_plan(ctx)
    if not plan["items"]:
        return report_nothing_to_do(ctx, plan)
    check_repository(ctx)

    rows, stopped = [], False
    for item in plan["items"]:
        if stopped:
            rows.append(row(item["title"], "not started"))
            continue

        print("%s:%d: %s" % (ctx.params.file, item["line"], item["title"]))
        job = begin(ctx, item["title"], task_of(ctx, item))
        done = hopefully(do, ctx, job, plan, item)
        rows.append(finish(job, "hmz/plan/", done))
        if rows[-1]["result"] == "done":
            tick(ctx.workspace, ctx.params.file, item)
        stopped = not done.ok and ctx.params.on_failure == "stop"
    return conclude(rows + left_open(ctx, plan))

flow(
    main,
    task = "optional",
    agents = {"worker": agent(), "reviewer": agent(local = "read")},
    params = {
        "file": param.string("PLAN.md", help = "the checklist", fixed = True),
        "on_failure": param.choice("stop", ["stop", "skip"], help = "what follows an item that fails"),
    } | PARAMS,
)
