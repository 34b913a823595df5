"""Tests of NAME, against a scripted agent. To run them: hmz flow test NAME"""

# Each test_ function is a test. `hmz flow api run` says what a test can script and check.

def test_a_failed_check_goes_back_to_the_agent():
    result = run(
        task = "Fix the parser",
        params = {"check": "make test"},
        # A list is followed in order, and its last reply repeats.
        agents = {"worker": ["I tried.", "Fixed."]},
        commands = {"make test": [reply("FAIL: tabs", status = 1), 0]},
    )
    assert.eq(result.value, "Fixed.")
    assert.eq(result.turns[0].prompt, "Fix the parser")
    assert.contains(result.turns[1].prompt, "FAIL: tabs")

def test_the_rounds_run_out():
    result = run(
        task = "Fix the parser",
        params = {"check": "make test", "rounds": 2},
        agents = {"worker": "I tried."},
        commands = {"make test": 1},
        fails = "still fails after 2 rounds",
    )
    assert.eq(len(result.turns), 2)
