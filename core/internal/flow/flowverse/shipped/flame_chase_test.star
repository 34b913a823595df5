load("_loop_cases.star", "broken", "checks_before_paying", "endings", "failing_turns_are_never_done", "hard_times", "play", "transcript")

ROLES = ["first_chaser", "second_chaser"]

def test_sessions_and_prompts():
    result = play(ROLES, [broken("dropped"), "a", "b"], rounds = 3)
    assert.eq(transcript(result), ["first_chaser 1 TASK", "second_chaser 2 TASK", "first_chaser 3 TASK"])

def test_as_every_loop():
    failing_turns_are_never_done(ROLES)
    hard_times(ROLES)
    checks_before_paying(ROLES)
    endings(ROLES)

def test_stuck_when_each_repeats_itself():
    assert.eq(len(play(ROLES, ["a", "b"] * 20, fails = "stuck").turns), 5)
