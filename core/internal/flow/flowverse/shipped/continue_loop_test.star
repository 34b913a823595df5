load("_loop_cases.star", "a_dead_session_is_replaced", "broken", "checks_before_paying", "endings", "failing_turns_are_never_done", "hard_times", "play", "transcript")

ROLES = ["agent"]

def test_sessions_and_prompts():
    result = play(ROLES, [broken("dropped"), "a", "b"], rounds = 3)
    assert.eq(transcript(result), ["agent 1 TASK", "agent 1 TASK", "agent 1 continue"])

def test_as_every_loop():
    failing_turns_are_never_done(ROLES)
    hard_times(ROLES)
    checks_before_paying(ROLES)
    endings(ROLES)
    a_dead_session_is_replaced()
