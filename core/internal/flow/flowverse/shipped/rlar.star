"""An actor works and a reviewer judges, until the check passes and the review is clean.

The actor keeps one session. Each review is a new session, so the reviewer has no
stake in the work, and its notes are the actor's next prompt. The run fails when
its rounds run out, when turns keep failing, and when it is stuck: the same
feedback and the same files, round after round.
"""

load("_check.star", "CHECK_PARAMS", "check_round", "preflight")
load("_failures.star", "BUSY", "DEAD", "HOPELESS", "backoff", "headline")
load("_review.star", "REVIEW", "VERDICT")
load("_round.star", "end_round")

ROLES = {"actor": agent(), "reviewer": agent(local = "read")}

PARAMS = {
    "rounds": param.int(10, min = 0, help = "the most rounds to play; 0 is no cap"),
    "check": param.string("", help = "a command that must pass before each review"),
    "pause": param.duration(0, help = "the wait between rounds"),
    "backoff": param.duration("30s", help = "the extra wait after a rate limit or outage; it doubles"),
    "patience": param.int(3, min = 1, help = "how many failed or unchanged rounds in a row end the run"),
} | CHECK_PARAMS

def play(ctx, actor, prompt, unreviewed, failed_before):
    """Plays one round and returns its verdict, with how the check failed, if it did.

    The actor's account stays in unreviewed until it is judged, so after a failed
    review only the review is paid for again.
    """
    if not unreviewed:
        status("working")
        account = actor.turn(prompt).text
        if not account.strip():
            fail("the actor's answer was empty")

        status("checking")
        failed = check_round(ctx, ctx.workspace, failed_before)
        if failed:
            notes = "The check `%s` %s. Fix the cause.\n\n%s" % (ctx.params.check, failed["ending"], failed["output"])
            return {"done": False, "notes": notes, "check": failed, "account": account}
        unreviewed.append(account)

    status("reviewing")
    verdict = ctx.agents.reviewer.turn(REVIEW % (ctx.task, unreviewed[0]), schema = VERDICT).value
    return dict(verdict, check = None, account = unreviewed.pop())

def first_prompt(ctx, notes):
    return (ctx.task + "\n\n" + notes).strip()

def until_approved(ctx, errors):
    """Plays rounds, and returns the verdict that approves, with the actor's last account and its first.

    It keeps in the list errors those of the latest rounds that have failed in a row.
    """
    notes = preflight(ctx, ctx.workspace).strip()
    actor, prompt = ctx.agents.actor.session(), first_prompt(ctx, notes)
    round, repeats, wait = 0, 0, 0
    failed, failing = None, ""
    unreviewed, seen = [], None
    first_account = ""

    while ctx.params.rounds == 0 or round < ctx.params.rounds:
        sleep(wait)
        wait = ctx.params.pause
        round += 1
        print("round %d" % round)
        phase("round %d" % round)

        played = attempt(play, ctx, actor, prompt, unreviewed, failed)
        if not played.ok:
            errors.append(played.error)
            failures = len(errors)
            if played.error.kind in HOPELESS:
                fail(played.error)
            if failures == ctx.params.patience or failures == ctx.params.rounds:
                fail("gave up after %d failed round(s) in a row: %s" % (failures, played.error.message))
            print("round %d failed: %s" % (round, played.error.message))
            end_round(headline(played.error.message), "failed")
            if played.error.kind in BUSY:
                wait += backoff(ctx.params.backoff, failures)
            if played.error.kind in DEAD and not unreviewed:
                actor.close()
                actor, prompt = ctx.agents.actor.session(), first_prompt(ctx, notes)
            continue
        verdict = played.value
        errors.clear()
        first_account = first_account or verdict["account"]

        if verdict["done"]:
            print(verdict["notes"])
            end_round("approved")
            return dict(verdict, first_account = first_account)
        if verdict["notes"].strip():
            prompt, notes = verdict["notes"], verdict["notes"]

        failed = verdict["check"]
        failing = "; `%s` still %s" % (ctx.params.check, failed["ending"]) if failed else ""

        # A check's output has timings that differ at every run, so only its status is compared between rounds.
        state = (failed["status"] if failed else verdict["notes"], ctx.workspace.fingerprint())
        repeats = repeats + 1 if state == seen else 0
        seen = state
        if repeats == ctx.params.patience:
            fail("stuck: the feedback and the files have not changed for %d round(s)%s" % (repeats, failing), value = prompt)
        if round != ctx.params.rounds:  # the last round ends with the run
            end_round("the check " + failed["ending"] if failed else "not approved: " + headline(verdict["notes"]))

    fail("not done after %d round(s)%s" % (round, failing), value = prompt)

def main(ctx):
    return until_approved(ctx, [])["notes"]

flow(main, agents = ROLES, params = PARAMS)
