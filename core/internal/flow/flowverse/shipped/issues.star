"""Turn each open issue that has a label into a pull request, and see it through CI and review.

Each issue gets a branch from the server's default branch, on which rlar works. The
flow opens the pull request, mends failed checks, answers review comments, and says
on the issue what it could not do. It obeys only those who may write to the repository.
Your checkout is left alone. A second run goes on from where the pull requests stand.
"""

load("_failures.star", "HOPELESS")
load("_issue.star", "ask", "new_ticket", "row_of", "visit")
load("_issue_work.star", "metered_rlar")
load("_items.star", "conclude", "open_branch", "preflight", ITEM_PARAMS = "PARAMS")
load("rlar.star", "ROLES", RLAR_PARAMS = "PARAMS")

PARAMS = {
    "label": param.string("hmz", help = "the label of the issues to work on"),
    "limit": param.int(3, min = 1, help = "how many issues are worked on at once"),
    "watch": param.bool(False, help = "keep looking for new issues and new reviews"),
    "every": param.duration("5m", min = 0.1, help = "how often a watch looks"),
    "poll": param.duration("30s", min = 0.1, help = "how often to look at checks that have not finished"),
    "ci_start": param.duration("2m", help = "how long to wait for a first check, before taking it that there is no CI"),
    "ci_timeout": param.duration("1h", help = "how long to wait for the checks of one commit"),
    "mends": param.int(3, min = 0, help = "how many commits in a row may try to mend CI"),
    "workflows": param.bool(False, help = "let agents change the files that define CI"),
} | ITEM_PARAMS | {name: RLAR_PARAMS[name] for name in ("check", "rounds")}

def insist(ctx, method, **options):
    """Asks the forge. If that fails it ends the run, and a resume asks again."""
    while True:
        asked = attempt(ask, ctx, method, **options)
        if asked.ok:
            return asked.value
        halt(asked.error)

def open_project(ctx):
    """Returns what the work on all issues shares. It ends the run, before any turn is paid for, if no work could be committed."""
    target = open_branch(ctx, "the server's default branch")
    target["onto"] = insist(ctx, ctx.forge.fetch)
    while not target["onto"]:
        halt("the server's default branch has no commit; push one, then run hmz exec --resume")
        target["onto"] = insist(ctx, ctx.forge.fetch)
    return {"target": target, "note": preflight(ctx, target, "")}

def enqueue(board, issues):
    for issue in issues:
        if issue.number not in board["tickets"]:
            board["tickets"][issue.number] = new_ticket(issue)
        if issue.number not in board["busy"]:
            board["due"].setdefault(issue.number, 0)

def look_again(ctx, board, time):
    """Queues the issues of a watch. An outage does not end the watch, but a token that is refused does."""
    board["next_look"] = time + ctx.params.every
    listed = attempt(ask, ctx, ctx.forge.issues, label = ctx.params.label)
    if not listed.ok:
        print("Cannot list the issues: " + listed.error.message)
        if listed.error.kind in HOPELESS:
            board["obstacle"] = listed.error
        return
    enqueue(board, listed.value)

    # The issue of a merged pull request is no longer listed, so it gets one last visit.
    for number, ticket in board["tickets"].items():
        if ticket["outcome"]["result"] in ("ready", "failed") and number not in board["busy"]:
            board["due"].setdefault(number, 0)

def is_closing_time(ctx):
    """Reports whether a watch must end now, so as to print its table within the budget's duration."""
    duration = ctx.budget.duration
    return ctx.params.watch and duration != None and ctx.usage().seconds + 2 * ctx.params.poll >= duration

def take(ctx, project, board, number):
    ticket = board["tickets"][number]
    board["due"].pop(number)
    board["busy"].add(number)
    work(ticket["item"], visit, ctx, project, ticket)
    time = now()
    board["busy"].remove(number)
    if ticket["outcome"]["result"] == "waiting":
        board["due"][number] = time + ctx.params.poll
    if ticket["outcome"]["cause"] in HOPELESS:
        board["stopped"] = True

def serve(ctx, project, board):
    """Visits the issues that are due, one at a time. An issue that waits for CI keeps no other from being worked on."""
    while True:
        closing = is_closing_time(ctx)
        time = now()
        due = board["due"]
        if closing or board["stopped"] or board["obstacle"] or not due and not ctx.params.watch:
            return
        first = min(due, key = due.get) if due else None
        if ctx.params.watch and time >= board["next_look"]:
            look_again(ctx, board, time)
        elif due and due[first] <= time:
            take(ctx, project, board, first)
        else:
            # Another branch may queue an issue meanwhile, so no sleep is longer than poll.
            sleep(max(0.01, min(due[first] - time, ctx.params.poll)) if due else ctx.params.poll)

def main(ctx):
    while not ctx.params.label.strip():
        halt("the label is empty; name one with hmz exec --resume -p label=NAME")
    issues = insist(ctx, ctx.forge.issues, label = ctx.params.label)
    if not issues and not ctx.params.watch:
        print("No open issue has the label %s." % ctx.params.label)
        return []

    project = open_project(ctx)
    board = {
        "tickets": {},  # by the issue's number
        "due": {},  # when to visit each issue next
        "busy": set(),  # the issues that are being visited
        "next_look": now() + ctx.params.every,
        "stopped": False,  # an issue has met a failure that all others would meet too
        "obstacle": None,  # the error that has ended a watch
    }
    enqueue(board, issues)
    while True:
        parallel([lambda: serve(ctx, project, board)] * ctx.params.limit)
        rows = conclude([row_of(ticket) for ticket in board["tickets"].values()])
        if rows != None and not board["obstacle"]:
            return rows
        if rows != None:
            halt(board["obstacle"])

        # The user has resumed the run.
        board.update(stopped = False, obstacle = None)
        for number, ticket in board["tickets"].items():
            if ticket["outcome"]["result"] == "failed":
                ticket.update(retry = True, watched = None)
                board["due"][number] = 0

flow(main, agents = ROLES, params = PARAMS, task = "optional", forge = True)

flow(metered_rlar, name = "rlar", hidden = True, agents = ROLES, params = RLAR_PARAMS)
