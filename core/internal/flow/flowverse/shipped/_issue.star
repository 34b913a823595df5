"""Takes one issue a step further: opens its pull request, looks at CI, or mends what CI and the reviewers found.

What has been done is read from the forge at each visit, so a second run repeats nothing.
"""

load("_failures.star", "BUSY", "HOPELESS", "headline", "retrying")
load("_fresh.star", "name_some")
load("_issue_texts.star", "account_of", "follow_up_comment", "follow_up_task", "gave_up_comment", "has_given_up", "has_reply", "issue_task", "pull_body", "subject_of")
load("_issue_work.star", "make_commit", "new_change")
load("_items.star", "finish", "row")
load("_untrusted.star", "one_line", "visible")

EDITED = "someone outside the project wrote this issue, and may have edited it after it got the label; read it and put the label on again, or file it in your own words"

# The cause of work that is given up because its issue no longer asks for it.
WITHDRAWN = "withdrawn"

# An item's state on the board, by the result of its last visit.
STATES = {"waiting": "queued", "ready": "done", "merged": "done", "closed": "stopped", "skipped": "stopped", "failed": "failed"}

def new_ticket(issue):
    """Returns what a run remembers of an issue, and puts it on the board."""
    number = issue.number
    return {
        "number": number,
        "item": queued("#%d %s" % (number, one_line(issue.title))),
        "branch": "hmz/issue-%d" % number,
        "title": "",
        "pull": None,  # the pull request, as it was last seen
        "replaced": None,  # its head before the last push, which the server may still show for a moment
        "watched": None,  # the head whose checks are awaited, and since when
        "mends": 0,  # how many commits in a row have tried to mend CI
        "unpublished": None,  # the job whose last try failed, and the orders that it followed
        "owed": [],  # the comments that have yet to be posted
        "retry": False,  # the user has resumed the run, and so asks for another try at what was given up
        "outcome": outcome("not started"),
    }

def outcome(result, note = "", branch = None, cause = None):
    """Returns how a visit has ended. branch is a local one, with work that is not on the server."""
    return {"result": result, "note": note, "branch": branch, "cause": cause}

def ask(ctx, method, *args, **options):
    """Asks the forge, and tries again if it is busy or down. It says so, since the waits are long."""

    def aloud():
        asked = attempt(method, *args, **options)
        if asked.ok:
            return asked.value
        if asked.error.kind in BUSY:
            print("The forge has not answered: " + headline(asked.error.message))
        fail(asked.error)

    return retrying(ctx.params.poll, aloud)

def post_owed(ctx, ticket):
    while ticket["owed"]:
        number, key, text = ticket["owed"][0]
        ask(ctx, ctx.forge.comment, number, text, key = key)
        ticket["owed"].pop(0)

def label_of(ctx, issue):
    labels = [label for label in issue.labels if label.name.lower() == ctx.params.label.lower()]
    return labels[0] if labels else None

def why_withdrawn(ctx, issue):
    label = label_of(ctx, issue)
    if not issue.open:
        return "the issue was closed"
    if not label:
        return "the label was taken off"
    if not label.by.trusted:
        return "the label was not put on by someone who may write to the repository"
    return ""

def is_order(comment):
    return comment.author.trusted and not comment.own and comment.verdict != "approved" and visible(comment.body) != ""

def stamp_of(*facts):
    """Returns a short name for a state of things. While that stays the same, what was given up is not tried again."""
    return "%x" % (hash(repr(facts)) & 0xFFFFFFFF)

def earlier_failure(ticket, brief, stamp):
    """Returns the outcome of work that has been given up, or None if it is worth a try."""
    if ticket["retry"] or not has_given_up(stamp, brief["comments"]):
        return None
    if ticket["outcome"]["result"] == "failed" and not ticket["outcome"]["cause"]:
        return ticket["outcome"]
    return outcome("skipped", "an earlier run gave up, and says why on the issue")

def give_up(ctx, ticket, stamp, why, branch = None, note = None):
    """Says why on the issue. note is for the user alone, and may tell more."""
    ticket.update(retry = False, mends = 0)
    ticket["owed"].append((ticket["number"], "gave-up-" + stamp, gave_up_comment(why, branch, stamp)))
    posted = attempt(post_owed, ctx, ticket)
    if not posted.ok:
        print("#%d: cannot comment: %s" % (ticket["number"], posted.error.message))
    return outcome("failed", note or why, branch)

def carry_out(ctx, ticket, orders, stamp, new_job, onto, deliver):
    """Makes a commit on top of onto, and calls deliver(job) unless the issue has been withdrawn meanwhile.

    It returns the outcome of a failure, whose work is then on a local branch, or else None.
    """
    earlier = ticket["unpublished"]
    job = earlier["job"] if earlier and earlier["orders"] == orders else new_job()

    def steps():
        make_commit(ctx, job, onto)
        withdrawn = why_withdrawn(ctx, ask(ctx, ctx.forge.issue, ticket["number"]))
        if withdrawn:
            job["cause"] = WITHDRAWN
            fail(withdrawn)
        status("publishing")
        deliver(job)
        return row(job["title"], "done")

    tried = attempt(steps)
    finish(ctx, job, tried)
    ticket["unpublished"] = None if tried.ok or job["declined"] else {"job": job, "orders": orders}
    note, branch = job["row"]["note"], job["row"]["branch"]
    if tried.ok:
        if branch:
            attempt(job["branch"].drop, branch, job["commit"])  # if the branch cannot be deleted, it does no harm
        if note:
            print("#%d: %s" % (ticket["number"], note))
        return None
    cause = job["cause"] or tried.error.kind
    if cause == WITHDRAWN:
        return outcome("skipped", note, branch)
    if cause in HOPELESS + BUSY:  # the issue is not to blame, so a later run may try it
        return outcome("failed", note, branch, cause)

    # A check's output stays off the issue, which anyone may be able to read.
    why = tried.error.message if job["declined"] else headline(tried.error.message)
    return give_up(ctx, ticket, stamp, why, branch, note)

def unchanged(job):
    fail("the agents changed nothing:\n" + account_of(job))

def open_pull(ctx, project, ticket, brief):
    issue = brief["issue"]
    stamp = stamp_of(brief["orders"])
    failure = earlier_failure(ticket, brief, stamp)
    if failure:
        return failure

    # An earlier run may have pushed the branch, and ended before it could open the pull request.
    pushed = ask(ctx, ctx.forge.fetch, branch = ticket["branch"])
    onto = pushed or ask(ctx, ctx.forge.fetch)
    task = brief["task"] + (project["note"] if onto == project["target"]["onto"] else "")

    def deliver(job):
        if not job["commit"] and not pushed:
            unchanged(job)
        body = pull_body(issue, job, ctx.params.check if job["commit"] else "")
        ticket["pull"] = ask(ctx, ctx.forge.publish, job["commit"] or pushed, ticket["branch"], title = subject_of(issue), body = body)

    print("#%d: working on it" % issue.number)
    failure = carry_out(ctx, ticket, brief["orders"], stamp, lambda: new_change(ctx, project, issue.number, subject_of(issue), task), onto, deliver)
    return failure or outcome("waiting", "for CI")

def log_of(ctx, check):
    log = attempt(ask, ctx, ctx.forge.log, check)
    return log.value if log.ok else "The log cannot be read."

def mend(ctx, project, ticket, brief, failed, requests):
    """Mends the checks that have failed, and replies to the requests, in one commit and one comment."""
    pull = ticket["pull"]
    orders = (brief["orders"], pull.number, [request.id for request in requests], [check.name for check in failed])
    stamp = stamp_of(orders, pull.head)
    failure = earlier_failure(ticket, brief, stamp)
    if failure:
        return failure
    if not requests and ticket["mends"] >= ctx.params.mends:
        names = ", ".join([one_line(check.name) for check in failed])
        return give_up(ctx, ticket, stamp, "CI still fails after %d mend(s): %s" % (ticket["mends"], names))

    onto = ask(ctx, ctx.forge.fetch, branch = ticket["branch"])
    if not onto:
        return give_up(ctx, ticket, stamp, "the branch %s is gone from the server" % ticket["branch"])

    def new_job():
        task = follow_up_task(brief["task"], [(check, log_of(ctx, check)) for check in failed], requests)
        return new_change(ctx, project, ticket["number"], "Follow the review" if requests else "Mend the failing checks", task)

    def deliver(job):
        if not job["commit"] and not requests:
            unchanged(job)
        if job["commit"]:
            if ask(ctx, ctx.forge.pull, pull.number).state != "open":  # to publish would open a second one
                job["cause"] = WITHDRAWN
                fail("the pull request was closed or merged meanwhile")
            ask(ctx, ctx.forge.publish, job["commit"], ticket["branch"])
            ticket.update(replaced = pull.head, watched = None, mends = 0 if requests else ticket["mends"] + 1)
        ticket["owed"].append((pull.number, "reply-" + stamp, follow_up_comment(pull, job, failed, requests)))

    print("#%d: %s" % (ticket["number"], "answering the review" if requests else "mending the failed checks"))
    failure = carry_out(ctx, ticket, orders, stamp, new_job, onto, deliver)
    if failure:
        return failure
    post_owed(ctx, ticket)
    return outcome("waiting", "for CI")

def seconds_watched(ticket):
    head, time = ticket["pull"].head, now()
    if not ticket["watched"] or ticket["watched"][0] != head:
        ticket["watched"] = (head, time)
    return time - ticket["watched"][1]

def tend_pull(ctx, project, ticket, brief):
    pull = ticket["pull"]
    waited = seconds_watched(ticket)
    overdue = waited >= ctx.params.ci_timeout
    if pull.head == ticket["replaced"] and not overdue:
        return outcome("waiting", "for CI")
    ticket["replaced"] = None

    # The run may have been stopped since it read the checks, so it looks again before it gives up on them.
    if overdue and any([check.state == "pending" for check in pull.checks]):
        ticket["pull"] = ask(ctx, ctx.forge.pull, pull.number)
        if ticket["pull"].head != pull.head or ticket["pull"].state != "open":
            return outcome("waiting", "for CI")
        pull = ticket["pull"]

    pending = [check for check in pull.checks if check.state == "pending"]
    failed = [check for check in pull.checks if check.state == "failed"]
    requests = [review for review in pull.reviews if is_order(review) and not has_reply(review, pull.reviews)]
    if requests or failed and (overdue or not pending):
        return mend(ctx, project, ticket, brief, failed, requests)
    if pending:
        stamp = stamp_of(brief["orders"], pull.head, "pending")
        failure = None if failed else earlier_failure(ticket, brief, stamp)
        names = [one_line(check.name) for check in pending]
        if failure or not overdue:
            return failure or outcome("waiting", "for CI: " + name_some(names))
        return give_up(ctx, ticket, stamp, "CI has not finished in time: " + ", ".join(names))
    if not pull.checks and waited < ctx.params.ci_start:
        return outcome("waiting", "for CI")
    ticket.update(mends = 0, retry = False)
    return outcome("ready", "" if pull.checks else "no CI ran")

def read_pull(ctx, ticket):
    pull = ticket["pull"]
    if not pull or pull.state != "open":
        pull = ask(ctx, ctx.forge.find_pull, ticket["branch"])
    return ask(ctx, ctx.forge.pull, pull.number) if pull and pull.state == "open" else pull

def advance(ctx, project, ticket):
    post_owed(ctx, ticket)
    ticket["pull"] = read_pull(ctx, ticket)
    if ticket["pull"] and ticket["pull"].state != "open":
        return outcome(ticket["pull"].state)

    issue = ask(ctx, ctx.forge.issue, ticket["number"])
    comments = issue.comments  # those of strangers are left out
    if issue.withheld and not why_withdrawn(ctx, issue):
        issue = ask(ctx, ctx.forge.issue, issue.number, strangers = True)
    withdrawn = why_withdrawn(ctx, issue)
    if withdrawn:
        return outcome("skipped", withdrawn, ticket["outcome"]["branch"])

    # An edit in the same second as the label may have come after it.
    labelled = label_of(ctx, issue).at
    if not issue.author.trusted and issue.edited_at and int(issue.edited_at) >= int(labelled):
        stamp = stamp_of(labelled, "edited")
        return earlier_failure(ticket, {"comments": comments}, stamp) or give_up(ctx, ticket, stamp, EDITED)

    ticket["title"] = one_line(issue.title)
    task = issue_task(issue, [comment for comment in comments if is_order(comment)])
    brief = {"issue": issue, "comments": comments, "task": task, "orders": stamp_of(labelled, task)}
    return (tend_pull if ticket["pull"] else open_pull)(ctx, project, ticket, brief)

def visit(ctx, project, ticket):
    """Does what the issue needs now, and notes the outcome. It prints that outcome if it is new."""
    before = ticket["outcome"]
    visited = attempt(advance, ctx, project, ticket)
    after = visited.value if visited.ok else outcome("failed", visited.error.message, before["branch"], visited.error.kind)
    ticket["outcome"] = after
    words = [after["result"], headline(after["note"]), ticket["pull"].url if ticket["pull"] else ""]
    if after["branch"]:
        words.append("the work is on the local branch " + after["branch"])
    summary = "; ".join([word for word in words if word])
    status(summary.removeprefix("failed; ").replace("waiting; for", "waiting for", 1), state = STATES[after["result"]])
    if after != before:
        housekeeping(print, "#%d: %s" % (ticket["number"], summary))

def row_of(ticket):
    ended = ticket["outcome"]
    item = ("#%d %s" % (ticket["number"], ticket["title"])).strip()
    pull = ticket["pull"].url if ticket["pull"] else None
    return {"issue": ticket["number"], "item": item, "result": ended["result"], "pull": pull, "branch": ended["branch"], "note": ended["note"]}
