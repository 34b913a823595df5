"""An actor works and a reviewer judges, until the check passes and the review is clean.

The actor keeps one session. Each review is a new session, so the reviewer has no
stake in the work, and its notes are the actor's next prompt. The run fails when
its rounds run out, when turns keep failing, and when it is stuck: the same
feedback and the same files, round after round.
"""

load("_check.star", "CHECK_PARAMS", "require_check", "run_check")
load("_failures.star", "BUSY", "DEAD", "HOPELESS", "UNRUNNABLE", "backoff", "tail")
load("_review.star", "REVIEW", "VERDICT")

def play(ctx, actor, prompt, unreviewed):
    """Plays one round and returns its verdict, with the check's status.

    The actor's account stays in unreviewed until it is judged, so after a failed
    review only the review is paid for again.
    """
    if not unreviewed:
        account = actor.turn(prompt).text
        if not account.strip():
            fail("the actor's answer was empty")

        if ctx.params.check:
            check = run_check(ctx.params, ctx.workspace)
            if check.status != 0:
                notes = "The check `%s` failed. Fix the cause.\n\n%s" % (ctx.params.check, tail(check))
                return {"done": False, "notes": notes, "status": check.status}
        unreviewed.append(account)

    verdict = ctx.agents.reviewer.turn(REVIEW % (ctx.task, unreviewed[0]), schema = VERDICT).value
    unreviewed.clear()
    return dict(verdict, status = 0)

def main(ctx):
    params = ctx.params
    require_check(params)
    actor, prompt = ctx.agents.actor.session(), ctx.task
    round, failures, repeats, wait = 0, 0, 0, 0
    status, failing = 0, ""
    notes, unreviewed, seen = "", [], None

    while params.rounds == 0 or round < params.rounds:
        sleep(wait)
        wait = params.pause
        round += 1
        print("round %d" % round)

        played = attempt(play, ctx, actor, prompt, unreviewed)
        if not played.ok:
            failures += 1
            if played.error.kind in HOPELESS:
                fail(played.error)
            if failures == params.patience or failures == params.rounds:
                fail("gave up after %d failed round(s) in a row: %s" % (failures, played.error.message))
            print("round %d failed: %s" % (round, played.error.message))
            if played.error.kind in BUSY:
                wait += backoff(params.backoff, failures)
            if played.error.kind in DEAD and not unreviewed:
                actor.close()
                actor, prompt = ctx.agents.actor.session(), (ctx.task + "\n\n" + notes).strip()
            continue
        verdict, failures = played.value, 0

        if verdict["done"]:
            print(verdict["notes"])
            return verdict["notes"]
        if verdict["notes"].strip():
            prompt, notes = verdict["notes"], verdict["notes"]

        if verdict["status"] in UNRUNNABLE and status in UNRUNNABLE:
            fail("the check `%s` cannot be run (status %d)" % (params.check, verdict["status"]), value = notes)
        status = verdict["status"]
        failing = "; `%s` still fails with status %d" % (params.check, status) if status else ""

        # A check's output holds timings, so its status is what can repeat.
        state = (status or verdict["notes"], ctx.workspace.fingerprint())
        repeats = repeats + 1 if state == seen else 0
        seen = state
        if repeats == params.patience:
            fail("stuck: the feedback and the files have not changed for %d round(s)%s" % (repeats, failing), value = prompt)

    fail("not done after %d round(s)%s" % (round, failing), value = prompt)

flow(
    main,
    agents = {"actor": agent(), "reviewer": agent(local = "read")},
    params = {
        "rounds": param.int(10, min = 0, help = "the most rounds to play; 0 is no cap"),
        "check": param.string("", help = "a command that must pass before each review"),
        "pause": param.duration(0, help = "the wait between rounds"),
        "backoff": param.duration("30s", help = "the extra wait after a rate limit or outage; it doubles"),
        "patience": param.int(3, min = 1, help = "how many failed or unchanged rounds in a row end the run"),
    } | CHECK_PARAMS,
)
