"""Does an item of work in a worktree, and lands it as one commit on the branch that the run began on.

Work that does not land is kept, and a resume goes on with it. docs/reference/landing.md has the steps.
"""

load("_check.star", "CHECK_PARAMS", "preflight_in_copy", "run_command", "set_up")
load("_failures.star", "UNRUNNABLE", "headline", "patiently")
load("_fresh.star", "FRESH", "IGNORED", "advice", "borrow_dependencies", "changes_manifests", "check_afresh", "filling", "ignored_work", "is_manifest", "name_some", "prepare", "using")
load("_message.star", "ASK", "fill", "find_message", "is_wanted", "request")

PARAMS = {
    "check": param.string("", help = "a command that each item must pass, with the item in $ITEM"),
    "rounds": param.int(3, min = 1, help = "how many tries an item gets, and so does its merge"),
    "message": param.string("{message}", help = "a template for commit messages, with {message} for the worker's, {item} and {epic}"),
    "ignored": param.bool(True, help = "give each worktree the files that git ignores, such as node_modules"),
    "copy": param.list([".env"], help = "files that each worktree gets in any case, though they are not committed"),
} | CHECK_PARAMS

AGAIN = """

An earlier try at this did not land. What it did is in your working directory. This was the trouble:
%s"""

MERGE = """Work on this task is being merged with other changes made meanwhile:
%s

%s

Keep the intent of both sides. Do not commit."""

HOOK_CANNOT_RUN = """the project's pre-commit hook cannot be run, so no item could be committed:
%s
Mend that and run hmz exec --resume. Add -p setup=COMMAND to install what it needs, or -p preflight=false if that is the task."""

def open_branch(ctx, start = "the last commit"):
    """Returns what a run's jobs share. It ends the run, before any turn is paid for, if nothing could land on the branch."""
    while True:
        opened = attempt(ctx.workspace.branch)
        if opened.ok:
            break
        halt(opened.error)
    if opened.value.dirty:
        print("Your uncommitted changes stay as they are; the agents work from %s." % start)
    return {
        "branch": opened.value,  # the git branch that is checked out
        "onto": None,  # the commit that work starts from, if that is not the branch's last
        "jobs": [],
        "installed": None,  # the last item that changed a manifest: its tree, its commit, and whether the tree is disposable
    }

def base_of(target):
    return target["onto"] or target["branch"].tip().commit

def worktree(ctx, commit):
    return ctx.workspace.worktree(ref = commit, copy = ctx.params.copy, ignored = ctx.params.ignored, refs = "read")

def try_hook(ctx, copy):
    """Runs pre-commit with nothing staged. Returns its output if it lacks a program, else ""."""
    set_up(ctx, copy)
    failed = run_command(ctx, copy.exec, "git hook run --ignore-missing pre-commit")
    if not failed or failed["status"] not in UNRUNNABLE:
        return ""
    return failed["output"].strip() or "It " + failed["ending"]

def preflight(ctx, target, title):
    """Tries the setup, the check and the pre-commit hook. Returns what to add to the first item's prompt."""
    branch = target["branch"]

    def new_copy():
        return worktree(ctx, base_of(target))

    note = preflight_in_copy(ctx, new_copy, {"ITEM": title})
    while branch.hooked and ctx.params.preflight:
        obstacle = housekeeping(using, new_copy(), lambda copy: try_hook(ctx, copy))
        if not obstacle:
            break
        halt(HOOK_CANNOT_RUN % obstacle)
    return note

def new_job(target, prefix, title, task, prompt, review = None, amend = None, spare = [], optional = False):
    """Returns the state of an item. If it fails, its work goes on a branch whose name has the prefix.

    review(job) returns an objection, or "". amend(tree) adds to the commit, and returns the paths.
    spare names the files that only amend may change. An optional item may be left undone.
    """
    job = {
        "target": target,
        "branch": target["branch"],
        "prefix": prefix,
        "title": title,
        "item": None,  # its place on the board, if it has one of its own
        "task": task,
        "prompt": prompt,
        "review": review,
        "amend": amend,
        "spare": spare,
        "optional": optional,
        "tree": None,  # the worker's worktree
        "base": None,  # the commit that the worktree was made from
        "given": [],  # the ignored files that the setup made there
        "brought": [],  # the ignored files that the worker wrote in an earlier worktree
        "conflicts": [],  # the paths that got conflict markers in the worktree
        "account": None,  # the worker's answer, unless its last turn failed
        "message": title,  # the commit message; the title, until the worker writes one
        "amended": [],  # the paths that amend changed for the last commit
        "hook": None,  # the git hook that refused the last commit
        "commit": None,  # the last commit made of the worktree; None if there was no change
        "accepted": None,  # the last commit that was fit to land
        "reviewed": False,
        "declined": False,  # the item is optional, and the worker changed nothing
        "kept": None,  # the commit of the work on an item that failed
        "user_tip": None,  # the user's last commit on the branch that keeps that work, once it has been taken in
        "row": None,  # the item's row of the closing table, which says how its last try ended
    }
    target["jobs"].append(job)
    return job

def built(ctx, job, ignored = None):
    """Returns the ignored files that the worker has written. ignored is the worktree's listing, if that is at hand."""
    ignored = ignored or job["tree"].ignored(ctx.workspace)
    return sorted((set(ignored.new + ignored.modified) - set(job["given"])) | set(job["brought"]))

def take_fixes(ctx, job):
    """If the user has committed on the branch that keeps a failed item's work, makes those commits the work so far."""
    name = job["row"]["branch"] if job["row"] and job["kept"] else None
    tip = attempt(job["branch"].tip, name) if name else None  # the user may have deleted the branch
    if not tip or not tip.ok or tip.value.commit in (job["kept"], job["user_tip"]):
        return
    print("%s: going on from your commits on %s" % (job["title"], name))
    base = job["kept"] + "^"

    def squash(tree):
        tree.baseline(to = base)
        return job["branch"].commit(tree, base, "Unfinished: " + job["title"], hooks = False).commit

    job["kept"] = using(ctx.workspace.worktree(ref = tip.value.commit, copy = [], ignored = False), squash)
    job["accepted"] = job["kept"] if job["accepted"] else None
    job["user_tip"] = tip.value.commit

def open_tree(ctx, job):
    """Gives the job a new worktree of the branch as it is now, with the work so far."""
    take_fixes(ctx, job)
    old, work = job["tree"], job["accepted"] or job["kept"]
    if old and not work and job["row"]:
        return  # the work could not be committed, so the worker goes on in the old worktree

    base = base_of(job["target"])
    tree = worktree(ctx, base)
    installed = job["target"]["installed"]

    def fill_tree(tree):
        if installed and not changes_manifests(tree, installed["commit"]):
            borrow_dependencies(ctx, tree, installed["tree"])
        given = prepare(ctx, tree)
        conflicts = tree.pick(work) if work else []
        if old:
            # Remember the ignored files that the worker modified, since their dates will not show that in the new worktree.
            written = built(ctx, job)
            tree.borrow(old, written)
            new = set(ignored_work(ctx, tree, [])) if written else []
            job["brought"] = [path for path in written if path not in new]
        if old and changes_manifests(old):
            borrow_dependencies(ctx, tree, old)
        return given, [path for path in conflicts if path not in job["spare"] + job["amended"]]

    job["given"], job["conflicts"] = filling(tree, fill_tree)
    if old:
        old.remove()
    job["tree"], job["base"] = tree, base
    if work:
        tree.restore(job["spare"] + job["amended"])

def move_tree(ctx, job, base):
    """Merges the work with the commit base in the worker's own worktree, which saves a checkout. Returns whether it could."""
    if ctx.params.setup or job["target"]["installed"] or job["amended"]:
        return False  # a new worktree would have other files
    picked = attempt(job["tree"].pick, job["accepted"], onto = base)
    if not picked.ok and picked.error.kind != "conflict":
        fail(picked.error)
    if picked.ok:
        job["base"] = base
        job["conflicts"] = [path for path in picked.value if path not in job["spare"]]
        job["tree"].restore(job["spare"])
    return picked.ok

def marked(job):
    """Returns a complaint about the paths that still hold conflict markers, or ""."""
    left = []
    for path in job["conflicts"]:
        file = attempt(job["tree"].read, path)  # the worker may have resolved the conflict by deleting the file
        if file.ok and any([line.startswith(("<<<<<<< ", ">>>>>>> ")) for line in file.value.split("\n")]):
            left.append(path)
    return "Conflict markers are left in: " + ", ".join(left) if left else ""

def commit(ctx, job):
    """Commits the work under the project's hooks, on no branch. Returns a refusal, or ""."""
    branch, tree = job["branch"], job["tree"]
    job["amended"] = job["amend"](tree) if job["amend"] else []
    message = fill(ctx.params.message, message = job["message"], item = job["title"], epic = branch.epic)
    made = attempt(branch.commit, tree, job["base"], message, timeout = ctx.params.timeout)
    tree.restore(job["amended"])
    if not made.ok:
        fail(made.error)
    job["commit"], job["hook"] = made.value.commit, made.value.hook
    if job["hook"] != "commit-msg":
        return made.value.refusal
    if not is_wanted(ctx):
        fail("%s\nGive another template with hmz exec --resume -p message=TEXT" % made.value.refusal)
    return "%s\n\nThe message was:\n%s\n\n%s" % (made.value.refusal, message, ASK)

def check(ctx, job):
    """Commits the work and checks that very commit. Returns what is wrong with it, or ""."""

    def new_copy():
        fresh = worktree(ctx, job["base"])
        if job["commit"]:
            filling(fresh, lambda fresh: fresh.pick(job["commit"]))
        return fresh

    if not ctx.params.check:
        return commit(ctx, job)
    ignored = job["tree"].ignored(ctx.workspace)
    return check_afresh(
        ctx,
        job["tree"],
        new_copy,
        gather = lambda: commit(ctx, job),
        vars = {"ITEM": job["title"]},
        installs = ignored.dependencies and changes_manifests(job["tree"], job["branch"].start),
        built = built(ctx, job, ignored),
        spare = job["spare"],
    )

def objection(ctx, job):
    """Returns why the work may not land, or ""."""
    tree = job["tree"]
    markers = marked(job)
    if markers:
        return markers

    changes = attempt(tree.changes)
    if not changes.ok:
        if changes.error.kind != "conflict":
            fail(changes.error)
        return changes.error.message
    meddled = [path for path in job["spare"] if path in changes.value]
    if meddled:
        print("%s: the worker's changes to %s are left out" % (job["title"], ", ".join(meddled)))
        tree.restore(meddled)

    if len(changes.value) == len(meddled) and not job["accepted"]:
        ignored = ignored_work(ctx, tree, job["given"])
        if ignored:
            return IGNORED % name_some(ignored)
        if job["optional"]:
            job["declined"] = True
            return ""

    status("checking" if ctx.params.check else "committing")
    failure = check(ctx, job)
    if failure or not job["review"] or job["reviewed"]:
        return failure
    status("reviewing")
    return job["review"](job)

def take_turns(ctx, job, prompt):
    """Has the worker go on until there is no objection."""
    session = ctx.agents.worker.session(env = job["tree"])

    def rounds(prompt):
        for done in range(ctx.params.rounds):
            doing = "mending the merge" if job["accepted"] else "working"
            status(doing + (", round %d of %d" % (done + 1, ctx.params.rounds) if done else ""))
            job["account"] = None
            answer = patiently(session, prompt).text
            job["account"] = answer

            # A worker who was asked for nothing but a message may well leave out the tags.
            untagged = answer.strip() if job["hook"] == "commit-msg" else ""
            job["message"] = find_message(answer) or untagged or job["message"]
            prompt = objection(ctx, job)
            if not prompt:
                return
        fail("not done after %d round(s): %s" % (ctx.params.rounds, prompt))

    worked = attempt(rounds, prompt)
    session.close()
    if not worked.ok:
        fail(worked.error)

def do(ctx, job, take_turns = take_turns, moved_to = None):
    """Makes a commit on top of the branch that is fit to land. Work that is there already gets a turn only if it needs one.

    take_turns(ctx, job, prompt) has agents go on until there is no objection.
    moved_to is the branch's tip, if that has moved since this was last called.
    """
    status("merging" if job["accepted"] else "setting up")
    if not moved_to or not move_tree(ctx, job, moved_to):
        open_tree(ctx, job)
    if job["conflicts"] and (job["accepted"] or marked(job)):
        print("%s: resolving conflicts in %s" % (job["title"], ", ".join(job["conflicts"])))
        trouble = "Resolve the conflicts in: " + ", ".join(job["conflicts"])
    elif job["account"] != None or job["accepted"]:
        trouble = objection(ctx, job)
    elif job["row"]:
        trouble = job["row"]["note"]
    else:
        trouble = None

    if trouble and job["accepted"]:
        take_turns(ctx, job, MERGE % (job["task"], trouble))
    elif trouble != "":
        take_turns(ctx, job, job["prompt"] + request(ctx, job["branch"]) + (AGAIN % trouble if trouble else ""))
    job["accepted"], job["reviewed"] = job["commit"], True

def land(ctx, job):
    """Brings the commit that do() made onto the branch, and returns the item's row of the table."""
    branch = job["branch"]
    for _ in range(5):  # the user may commit while a merge is being checked
        if job["declined"]:
            return row(job["title"], "skipped", "it is optional, and the worker left it")
        if not job["commit"]:
            return row(job["title"], "done", "nothing to change")
        tip = branch.tip().commit
        landed = branch.land(job["commit"], spare = job["spare"] + job["amended"]) if tip == job["base"] else None
        if landed:
            return row(job["title"], "done", commit = landed)
        do(ctx, job, moved_to = tip if tip != job["base"] else None)
    fail("the branch kept moving")

def finish(ctx, job, landed):
    """Notes the item's row, given the attempt to land it, and removes the worktrees that nothing needs."""
    close_job(ctx, job, landed)
    tidy(job["target"])

def tidy(target):
    """Drops the installed dependencies once no item is left to use them."""
    if not any([is_open(job) for job in target["jobs"]]):
        hand_on(target, None)

def hand_on(target, installed):
    """Sets whose dependencies the later items get."""
    before = target["installed"]
    target["installed"] = installed
    if before and before["disposable"]:
        before["tree"].remove()

def add_note(ended, note):
    ended["note"] = (note + "; " + ended["note"]).removesuffix("; ")

def close_job(ctx, job, landed):
    """Notes the item's row, and removes its worktree unless that has something which no commit can hold."""
    earlier = job["row"]["branch"] if job["row"] else None
    earlier_commit = job["kept"]
    ended = landed.value if landed.ok else row(job["title"], "failed", landed.error.message)
    job["row"] = ended
    tree = job["tree"]
    if not tree:
        ended["branch"] = earlier
        return

    kept = attempt(keep, job) if not landed.ok else None
    if kept and not kept.ok:
        job["kept"] = None
        add_note(ended, "the work is in " + tree.workdir)
        return
    ended["branch"] = kept.value if kept else None
    if earlier and earlier != ended["branch"]:
        attempt(job["branch"].drop, earlier, earlier_commit)  # if the earlier try's branch cannot be deleted, it does no harm

    paths = tree.changes() if ended["commit"] or ended["branch"] else []
    installed = tree.ignored(ctx.workspace).dependencies if any([is_manifest(path) for path in paths]) else []

    # A check that has passed without the ignored files shows that the work does not need them.
    proven = ctx.params.check and (landed.ok or job["accepted"])
    if landed.ok:
        ended["note"] = "; ".join(advice(paths, job["branch"].hooks)) or ended["note"]
        ignored = [] if proven else ignored_work(ctx, tree, job["given"])
    else:
        # Without the worker's dependencies, a resume would check the work against the user's older ones.
        ignored = installed + ([] if proven else built(ctx, job))
    if ignored:
        add_note(ended, "git ignores %s, which you will find in %s" % (name_some(ignored), tree.workdir))

    if landed.ok and installed:
        hand_on(job["target"], {"tree": tree, "commit": ended["commit"], "disposable": not ignored})
    elif not ignored:
        tree.remove()
        job["tree"] = None

def keep(job):
    """Puts work that has not landed on a branch of its own, and returns the name; None if there is no work."""
    branch = job["branch"]
    job["kept"] = job["accepted"] or branch.commit(job["tree"], job["base"], "Unfinished: " + job["title"], hooks = False).commit
    if not job["kept"]:
        return None
    words = "".join([c if c in "abcdefghijklmnopqrstuvwxyz0123456789" else " " for c in job["title"].lower().elems()])
    name = job["prefix"] + "-".join(words[:40].split() + [job["kept"][:7]])
    branch.keep(name, job["kept"])
    return name

def is_open(job):
    return not job["row"] or job["row"]["result"] == "failed"

def row(item, result, note = "", commit = None):
    return {"item": item, "result": result, "commit": commit, "branch": None, "note": note}

def report(job):
    """Puts the item's row on the board."""
    ended = job["row"]
    words = [
        "landed as " + ended["commit"][:7] if ended["commit"] else "",
        "kept on " + ended["branch"] if ended["branch"] else "",
        headline(ended["note"]),
    ]
    state = "stopped" if ended["result"] == "skipped" else ended["result"]
    status("; ".join([word for word in words if word]), state = state, of = job["item"])

def conclude(rows):
    """Prints the closing table, and returns the rows. If an item has failed it ends the run, and returns None to a resume."""

    # The rows are copied, since a resume gives a failed item's whole note to its worker.
    rows = [dict(r, note = r["note"].replace("\n\n" + FRESH, "")) for r in rows]
    cells = [("RESULT", "WHERE", "ITEM")]
    for r in rows:
        note = " (%s)" % headline(r["note"]) if r["note"].strip() else ""
        cells.append((r["result"], r["branch"] or r.get("pull") or (r.get("commit") or "-")[:7], r["item"] + note))
    widths = [max([len(line[i]) for line in cells]) + 2 for i in range(2)]

    # A terminal draws the rows with the board's figures, so this table is for a pipe.
    housekeeping(print, "\n".join([a.ljust(widths[0]) + b.ljust(widths[1]) + c for a, b, c in cells]))

    failed = [r for r in rows if r["result"] == "failed"]
    if not failed:
        return rows
    return halt("%d of %d item(s) failed" % (len(failed), len(rows)), value = rows)
