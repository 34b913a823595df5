"""Sets up the folder where work is done, and checks the work there.

A flow declares its own param check, and adds CHECK_PARAMS. Each function reads
ctx.params afresh, since a resume may have changed them.
"""

load("_failures.star", "UNRUNNABLE", "tail")
load("_unrunnable.star", "why_unrunnable")

CHECK_PARAMS = {
    "setup": param.string("", help = "a command to run once in each place where agents work, before they do"),
    "preflight": param.bool(True, help = "run the check once before any turn, and stop if it cannot run"),
    "timeout": param.duration("30m", help = "how long the check or the setup may take; 0 is no limit"),
    "artifacts": param.list([], help = "run the check apart, with only these paths of the work"),
    "tests": param.private("", help = "a folder, hidden from agents, to lay over the artifacts"),
}

# The status of a command that ran out of time, as timeout(1) has it.
TIMED_OUT = 124

CANNOT_RUN = """the check `%s` cannot be run: %s
Mend that and run hmz exec --resume, or add one of these to it:
  -p check=COMMAND     another check
  -p setup=COMMAND     a command that installs what the check needs
  -p preflight=false   start anyway, as when the task is to create what is missing"""

STILL_CANNOT_RUN = """the check `%s` cannot be run: %s
Mend that and run hmz exec --resume, or give another check with hmz exec --resume -p check=COMMAND"""

SETUP_FAILS = """%s
Mend that and run hmz exec --resume, or give another setup with hmz exec --resume -p setup=COMMAND"""

UNCOMMITTED = """%s is not committed, so the agents' copies lack it. Commit it and run hmz exec --resume, or run hmz exec --resume -p copy=%s
"""

def runs_apart(ctx):
    return bool(ctx.params.artifacts or ctx.params.tests)

def require_check(ctx):
    """Fails if the params say how to run a check, but give none."""
    if runs_apart(ctx) and not ctx.params.check:
        fail("artifacts and tests are for the check; add -p check=COMMAND")

def run_command(ctx, execute, command, **options):
    """Runs a command within the timeout. Returns None if it passes, else a dict:

      status      the exit status, or TIMED_OUT
      ending      words such as "fails with status 2"
      output      as much of its output as belongs in a prompt
      unrunnable  why it seems not to have run at all, or ""
    """
    ran = attempt(execute, command, timeout = ctx.params.timeout, **options)
    if not ran.ok and ran.error.kind != "timeout":
        fail(ran.error)
    if not ran.ok:
        ending = "times out (%s)" % ran.error.message.partition("\n")[0]
        return {"status": TIMED_OUT, "ending": ending, "output": tail(ran.value), "unrunnable": ""}
    if ran.value.status == 0:
        return None
    return {
        "status": ran.value.status,
        "ending": "fails with status %d" % ran.value.status,
        "output": tail(ran.value),
        "unrunnable": why_unrunnable(command, ran.value),
    }

def setup_failure(ctx, env):
    """Runs the setup in env. Returns how it failed, or "" if it did not."""
    if not ctx.params.setup.strip():
        return ""
    failed = run_command(ctx, env.exec, ctx.params.setup)
    if not failed:
        return ""
    return ("the setup `%s` %s\n%s" % (ctx.params.setup, failed["ending"], failed["output"])).strip()

def set_up(ctx, env):
    """Runs the setup, if there is one, in a new copy. Fails if the setup does."""
    failure = setup_failure(ctx, env)
    if failure:
        fail(failure)

def run_check(ctx, env, vars = {}):
    """Runs the check in env, or apart from it if artifacts or tests are given.

    Returns None if it passes, or if there is no check. Else it returns what run_command()
    does, with a "report" for the worker: the command, its ending and its output.
    """
    check = ctx.params.check
    if not check:
        return None
    if runs_apart(ctx):
        artifacts = ctx.params.artifacts or ["."]
        failed = run_command(ctx, env.verify, check, vars = vars, artifacts = artifacts, files = [ctx.params.tests])
    else:
        failed = run_command(ctx, env.exec, check, vars = vars)
    if not failed:
        return None
    return dict(failed, report = "The check `%s` %s.\n\n%s" % (check, failed["ending"], failed["output"]))

def check_round(ctx, env, failed_before):
    """Like run_check(), for a loop, given the last round's result.

    A worker who was told that the check cannot start has one round to fix that. Then the run ends.
    """
    could_not_start = failed_before and failed_before["status"] in UNRUNNABLE
    while True:
        failed = run_check(ctx, env)
        if not (could_not_start and failed and failed["status"] in UNRUNNABLE):
            return failed
        halt(STILL_CANNOT_RUN % (ctx.params.check, failed["unrunnable"]))

def try_out(ctx, env, vars, setups_done):
    """Runs the setup and the first check. Returns why no work can start, and a note for the worker.

    setups_done lists the setups that have passed in env, which a resume does not run again.
    """
    if ctx.params.setup not in setups_done:
        failure = setup_failure(ctx, env)
        if failure:
            return SETUP_FAILS % failure, ""
        setups_done.append(ctx.params.setup)
    if not ctx.params.preflight:
        return "", ""
    failed = run_check(ctx, env, vars)
    if not failed:
        return "", ""
    if failed["unrunnable"]:
        return CANNOT_RUN % (ctx.params.check, failed["unrunnable"]), ""
    return "", "\n\nThis is how things stood before any work began. " + failed["report"]

def preflight(ctx, env, vars = {}):
    """Runs the setup and then the check in env, where the agents are about to work.

    It ends the run if the setup fails or the check cannot run. Else it returns what to
    append to the worker's first prompt: "" unless the check fails. With preflight=false
    it runs only the setup.
    """
    require_check(ctx)
    setups_done = []
    while True:
        obstacle, note = try_out(ctx, env, vars, setups_done)
        if not obstacle:
            return note
        halt(obstacle)

def uncommitted_cause(ctx, copy, obstacle):
    """Returns advice if the obstacle names a file that the user has, but has not committed. Else it returns ""."""
    changes = attempt(ctx.workspace.changes)
    if not changes.ok or not hasattr(ctx.params, "copy"):
        return ""
    words = set("".join([" " if c in "/'\"`;:&|<>()=," else c for c in obstacle.elems()]).split())
    named = [file for file, how in changes.value.items() if how == "added" and path.basename(file) in words]
    missing = [path for path in named[:10] if not attempt(copy.read, path).ok]
    return UNCOMMITTED % (missing[0], missing[0]) if missing else ""

def preflight_in_copy(ctx, make_copy, vars = {}):
    """Like preflight(), for a flow that works in copies, each of which needs set_up() too.

    make_copy() returns a new copy that is not set up. It is removed afterwards, so
    nothing that the check writes is taken for an agent's work.
    """
    require_check(ctx)
    while ctx.params.preflight and (ctx.params.setup or ctx.params.check):
        copy = make_copy()
        obstacle, note = try_out(ctx, copy, vars, [])
        cause = uncommitted_cause(ctx, copy, obstacle) if obstacle else ""
        copy.remove(discard = True)
        if not obstacle:
            return note
        halt(cause + obstacle)
    return ""
