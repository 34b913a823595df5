"""The body of the endless loops."""

load("_check.star", "CHECK_PARAMS", "check_round", "preflight")
load("_failures.star", "BUSY", "DEAD", "HOPELESS", "backoff", "headline")
load("_round.star", "end_round")

PARAMS = {
    "rounds": param.int(0, min = 0, help = "the most turns to take; 0 is no cap"),
    "check": param.string("", help = "a command that passes once the task is done"),
    "pause": param.duration("5s", help = "the wait between rounds"),
    "backoff": param.duration("30s", help = "the extra wait after a rate limit or outage; it doubles"),
    "patience": param.int(3, min = 1, help = "how many failed or unchanged rounds in a row end the run"),
} | CHECK_PARAMS

def await_check(ctx, failed):
    """Marks the work as unfinished if there is a check. A check that passes ends the loop, so a spent budget means that it never did."""
    check = ctx.params.check
    unfinished(check and "`%s` %s" % (check, "still " + failed["ending"] if failed else "has not passed yet"))

def loop(ctx, agents, remember = False, then = None):
    """Gives the task to each of the agents in turn, round after round.

    With remember, the one agent keeps its session. Once it has answered, then
    (if given) is the prompt in place of the task.
    """
    await_check(ctx, None)
    feedback = preflight(ctx, ctx.workspace)
    session, prompt = agents[0].session() if remember else None, ctx.task
    round, failures, repeats, wait = 0, 0, 0, 0
    failed, failing = None, ""
    answer, seen = None, {}

    while ctx.params.rounds == 0 or round < ctx.params.rounds:
        sleep(wait)
        wait = ctx.params.pause
        agent = agents[round % len(agents)]
        round += 1
        print("round %d" % round + (": " + agent.role if len(agents) > 1 else ""))
        phase("round %d" % round)
        status(agent.role + " is working")

        await_check(ctx, failed)
        turn = attempt((session or agent).turn, prompt + feedback)
        if not turn.ok and turn.error.kind in HOPELESS:
            fail(turn.error)
        if not turn.ok or not turn.value.text.strip():
            failures += 1
            why = "the answer was empty" if turn.ok else turn.error.message
            if failures == ctx.params.patience or failures == ctx.params.rounds:
                fail("gave up after %d failed turn(s) in a row: %s" % (failures, why))
            end_round(headline(why), "failed")
            if not turn.ok and turn.error.kind in BUSY:
                wait += backoff(ctx.params.backoff, failures)
            if not turn.ok and turn.error.kind in DEAD and session:
                session.close()
                session, prompt = agent.session(), ctx.task
            continue
        answer, prompt, failures = turn.value.text, then or ctx.task, 0

        status("checking")
        failed = check_round(ctx, ctx.workspace, failed)
        if ctx.params.check and not failed:
            end_round("the check passes")
            return answer
        await_check(ctx, failed)
        feedback = "\n\n" + failed["report"] if failed else ""
        failing = "; `%s` still %s" % (ctx.params.check, failed["ending"]) if failed else ""

        state = (answer, ctx.workspace.fingerprint())
        repeats = repeats + 1 if state == seen.get(agent.role) else 0
        seen[agent.role] = state
        if repeats == ctx.params.patience:
            fail("stuck: the answer and the files have not changed for %d round(s)%s" % (repeats, failing), value = answer)
        if round != ctx.params.rounds or not failed:  # a last round that leaves the check failing ends with the run
            end_round("the check " + failed["ending"] if failed else None)

    if ctx.params.check:
        fail("not done after %d round(s)%s" % (round, failing), value = answer)
    return answer
