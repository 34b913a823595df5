"""Has rlar make one commit for an issue or its pull request, under the project's hooks and check."""

load("_failures.star", "BUSY", "HOPELESS")
load("_fresh.star", "using")
load("_issue_texts.star", "RULES")
load("_items.star", "do", "new_job", "objection")
load("_message.star", "find_message")
load("_untrusted.star", "one_line")
load("rlar.star", "until_approved")

# How often rlar runs for one commit. It runs again if a hook, or the check in a fresh copy, refuses what the reviewer approved.
MOST_TRIES = 3

# A change to these files could hand CI's secrets to whoever wrote it, before anyone has read it.
WORKFLOWS = (".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/", ".gitlab-ci.yml", ".woodpecker", ".drone.yml", ".circleci/")

REFUSED = """

The work on this is in your working directory, but it cannot be committed as it is:
%s"""

def metered_rlar(ctx):
    """Runs rlar as a flow of its own, whose usage is the cost of this work alone."""
    errors = []
    played = attempt(until_approved, ctx, errors)
    ended = {"cost": ctx.usage().cost, "verdict": played.value if played.ok else None}
    if played.ok:
        return ended
    kind = errors[-1].kind if errors and errors[-1].kind in HOPELESS + BUSY else "failed"
    return dict(ended, kind = kind, message = played.error.message)

def run_rlar(ctx, job, task):
    params = {
        "rounds": ctx.params.rounds,
        "check": ctx.params.check,
        "timeout": ctx.params.timeout,
        "artifacts": ctx.params.artifacts,
        "tests": ctx.params.tests,
        "preflight": False,
    }
    agents = {"actor": ctx.agents.actor, "reviewer": ctx.agents.reviewer}
    job["account"] = None
    ended = call(":rlar", task, agents = agents, workspace = job["tree"], params = params)
    job["cost"] = None if None in (job["cost"], ended["cost"]) else job["cost"] + ended["cost"]
    if not ended["verdict"]:
        job["cause"] = ended["kind"]
        fail(ended["message"])
    job["account"] = ended["verdict"]["account"]
    job["first_account"] = job["first_account"] or ended["verdict"]["first_account"]
    job["verdict"] = ended["verdict"]["notes"]
    job["message"] = find_message(job["account"]) or job["message"]

def take_turns(ctx, job, prompt):
    trouble = ""
    for _ in range(MOST_TRIES):
        run_rlar(ctx, job, prompt + (REFUSED % trouble if trouble else ""))
        trouble = objection(ctx, job)
        if not trouble:
            return
    fail("not done after %d tries: %s" % (MOST_TRIES, trouble))

def touches_workflows(ctx, job):
    """Returns an objection, or "". It reads the commit itself, since a hook can stage what the actor's files do not show."""
    if ctx.params.workflows or not job["commit"]:
        return ""
    changes = using(ctx.workspace.worktree(ref = job["commit"], copy = [], ignored = False), lambda copy: copy.changes(since = job["base"]))
    paths = [path for path in changes if path.rpartition("../")[2].startswith(WORKFLOWS)]
    return "The files that define CI may not be changed without -p workflows=true. Undo the changes to: " + ", ".join(paths) if paths else ""

def new_change(ctx, project, number, subject, task):
    """Returns the state of one commit's work. subject is its message, unless the actor writes one."""
    prompt = "\n\n".join([part for part in (task, ctx.task, RULES) if part])
    target = dict(project["target"], jobs = [])
    job = new_job(target, "hmz/kept/", "issue %d" % number, task, prompt, review = lambda job: touches_workflows(ctx, job), optional = True)
    job.update(
        message = one_line(subject) or job["title"],
        first_account = "",
        verdict = "",  # the reviewer's notes
        cost = 0,  # None if it is not known
        cause = None,  # the kind of the failure that ended the last try, where the error itself does not tell
    )
    return job

def only_lacks_a_push(job, onto):
    """Reports whether the last try's commit is still the one to publish. The user may have mended it on its local branch."""
    if not job["accepted"] or job["commit"] != job["accepted"] or onto not in (job["base"], job["commit"]):
        return False
    tip = attempt(job["branch"].tip, job["row"]["branch"]) if job["row"]["branch"] else None
    return not tip or not tip.ok or tip.value.commit == job["commit"]

def make_commit(ctx, job, onto):
    """Sets the job's commit to one on top of onto, or to None if the agents agree that nothing is to be changed."""
    job["cause"] = None
    if only_lacks_a_push(job, onto):
        return
    job["target"]["onto"] = onto
    job.update(declined = False, reviewed = False, commit = None)
    do(ctx, job, take_turns)
    if job["declined"]:
        job.update(commit = None, accepted = None)
