"""What the tests of every loop check. Each case takes the roles that do the work."""

def broken(kind):
    return reply("it broke", error = kind)

def verdict(notes):
    return {"done": notes == "good", "notes": notes}

def editing(text):
    """Returns a script that says the same each time, but changes a file."""
    return lambda turn: reply(text, write = {"n": turn.files.get("n", "") + "."})

def play(roles, answers, checks = [0], reviews = verdict("same"), fails = None, before = 0, resumes = [], **params):
    """Runs the loop for at most 40 turns. The roles share one list of answers, whose last repeats.

    before is the check's reply in the preflight, and checks are its statuses after that.
    """
    asked = []

    def speak(turn):
        asked.append(turn)
        answer = answers[min(len(asked), len(answers)) - 1]
        return answer(turn) if type(answer) == "function" else answer

    agents = {role: speak for role in roles}
    if "actor" in roles:
        agents["reviewer"] = reviews
    result = run(
        task = "TASK",
        params = params,
        budget = {"output_tokens": 4000},
        agents = agents,
        commands = {"x": [before] + [reply("." * 100000 + "FAIL", status = status) for status in checks]},
        fails = fails,
        resumes = resumes,
    )
    assert.eq([len(turn.prompt) for turn in result.turns if len(turn.prompt) > 10000], [])
    return result

def transcript(result):
    return ["%s %d %s" % (turn.role, turn.session, turn.prompt) for turn in result.turns]

def failing_turns_are_never_done(roles):
    for answer, params, fails, turns in [
        (broken("dropped"), {}, "failed: gave up after 3", 3),
        (broken("dropped"), {"rounds": 1}, "failed: gave up after 1", 1),
        (broken("dropped"), {"rounds": 2, "check": "x"}, "failed: gave up after 2", 2),
        (" \n", {"patience": 2}, "failed: gave up after 2", 2),
        (broken("refused"), {}, "refused: it broke", 1),
        (broken("missing"), {}, "missing: it broke", 1),
    ]:
        assert.eq(len(play(roles, [answer], fails = fails, **params).turns), turns)

def hard_times(roles):
    outage = [broken(kind) for kind in ["throttled", "spent", "dropped", "contended", "failed"]]
    result = play(roles, outage, pause = 1, patience = 6, fails = "gave up after 6")
    assert.eq([turn.at for turn in result.turns], [0, 31, 92, 213, 454, 455])

    play(roles, ["same"], fails = "failed: stuck")
    for rounds, fails in [(0, "failed: stuck"), (2, "failed: not done")]:
        assert.contains(play(roles, ["a"], [2], check = "x", rounds = rounds, fails = fails).error, "`x` still fails with status 2")
    result = play(roles, ["a"], [127, 1, 126, 127], check = "x", fails = "failed: the check `x` cannot be run")
    assert.eq(len(result.turns), 4)

def checks_before_paying(roles):
    result = play(roles, ["a"], check = "x", before = reply(stderr = "x: not found", status = 127), fails = "the check `x` cannot be run: x: not found")
    assert.eq(result.turns, [])
    assert.contains(result.error, "preflight=false")

    result = play(roles, ["a"], setup = "x --init", check = "x", before = reply("no database", status = 3), fails = "the setup `x --init` fails with status 3")
    assert.eq((result.turns, len(result.commands)), ([], 1))
    assert.contains(result.error, "no database")

    good = verdict("good")
    missing = reply(stderr = "x: not found", status = 127)
    for mended, commands in [({}, ["x", "x", "x"]), ({"check": "x2"}, ["x", "x2", "x2"]), ({"preflight": False}, ["x", "x"])]:
        result = play(roles, ["a"], [0], good, check = "x", before = missing, resumes = [mended])
        assert.eq(([command.command for command in result.commands], result.turns[0].prompt), (commands, "TASK"))

    result = play(roles, ["a"], [127, 0], good, setup = "x --init", check = "x", resumes = [{}])
    assert.eq([command.command for command in result.commands], ["x --init", "x", "x", "x"])

    # A check that the worker broke stops the run too, and the resume does not pay for those turns again.
    result = play(roles, ["a"], [127, 127, 0], good, check = "x", resumes = [{"check": "x2"}])
    assert.eq((len([turn for turn in result.turns if turn.role != "reviewer"]), result.commands[-1].command), (2, "x2"))

    result = play(roles, ["a"], [1, 0], good, setup = "x --init", check = "x")
    assert.eq([command.command for command in result.commands], ["x --init", "x", "x"])
    assert.true(result.turns[0].prompt.startswith("TASK"))
    assert.contains(result.turns[0].prompt, "The check `x` fails with status 1")

    result = play(roles, ["a"], [0], good, setup = "x --init", check = "x", preflight = False)
    assert.eq(([command.command for command in result.commands], result.turns[0].prompt), (["x --init", "x"], "TASK"))

    for timeout, seconds in [("1m", 60), (0, 7200)]:
        result = play(roles, ["a"], [0], good, check = "x", before = reply("waiting for the lock", takes = "2h"), timeout = timeout)
        assert.eq((result.turns[0].at, "times out" in result.turns[0].prompt), (seconds, timeout != 0))
        assert.eq("waiting for the lock" in result.turns[0].prompt, timeout != 0)

def endings(roles):
    """Only for the endless loops."""
    result = play(roles, ["a", "b"], rounds = 2)
    assert.eq((result.value, len(result.turns), result.seconds), ("b", 2, 5))

    result = play(roles, ["a", "b", "c"], [1, 0], check = "x")
    assert.eq((result.value, len(result.turns)), ("b", 2))
    assert.true(result.turns[1].prompt.endswith("...FAIL"))

    assert.eq(play(roles, ["a", "b"], [1], check = "x", rounds = 2, fails = "not done after 2").value, "b")
    rounds = play(roles, ["a", "b"], [1], check = "x", rounds = 2, fails = "not done after 2").board
    assert.eq([(name, phase.state) for name, phase in rounds.items()], [("round 1", "done"), ("round 2", "failed")])
    assert.eq(len(play(roles, [editing("same")], fails = "budget:").turns), 40)
    assert.eq(play(roles, ["a", "b", "c", "d", "e", "f"], rounds = 6).value, "f")

    # A budget that runs out before the check passes says so.
    assert.contains(play(roles, [editing("same")], [2], check = "x", fails = "budget:").error, ", and `x` still fails with status 2")

    # An answer renews patience.
    oops = broken("failed")
    assert.eq(play(roles, [oops, oops, "a", oops, oops, "b"], rounds = 6).value, "b")

def a_dead_session_is_replaced():
    for kind in ["overflow", "lost"]:
        assert.eq(transcript(play(["agent"], ["a", broken(kind), "b"], rounds = 3))[2], "agent 2 TASK")
