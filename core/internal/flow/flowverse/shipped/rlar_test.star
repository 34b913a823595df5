load("_loop_cases.star", "broken", "checks_before_paying", "editing", "failing_turns_are_never_done", "hard_times", "play", "transcript", "verdict")

ROLES = ["actor"]

def test_as_every_loop():
    failing_turns_are_never_done(ROLES)
    hard_times(ROLES)
    checks_before_paying(ROLES)

def test_the_check_then_the_review():
    result = play(ROLES, ["one", "two", "three"], [1, 0], [verdict("more"), verdict("good")], check = "x")
    assert.eq((result.value, result.seconds), ("good", 0))
    assert.eq(
        [line[:14] for line in transcript(result)],
        ["actor 1 TASK", "actor 1 The ch", "reviewer 2 You", "actor 1 more", "reviewer 3 You"],
    )
    assert.contains(result.turns[4].prompt, "TASK")
    assert.contains(result.turns[4].prompt, "three")

def test_endings():
    for answers, reviews, rounds, fails, turns in [
        (["a"], [verdict("x"), verdict("y")], 2, "not done after 2", 4),
        (["a"], ["no JSON"], 10, "gave up after 3", 4),
        (["a"], ["no JSON", verdict("good")], 10, None, 3),
        ([editing("a")], verdict("x"), 0, "budget:", 40),
        (["a", "b", "c", "d", "e"], verdict("x"), 10, "stuck", 8),
    ]:
        assert.eq(len(play(ROLES, answers, reviews = reviews, rounds = rounds, fails = fails).turns), turns)

def test_a_dead_actor_is_replaced():
    for kind in ["overflow", "lost"]:
        result = play(ROLES, ["a", broken(kind), "b"], reviews = [verdict("more"), verdict("good")])
        assert.contains(transcript(result), "actor 3 TASK\n\nmore")

def test_a_dead_reviewer_costs_the_actor_nothing():
    result = play(ROLES, ["a"], reviews = [broken("overflow"), verdict("more"), verdict("good")])
    assert.contains(transcript(result), "actor 1 more")

def test_the_check_apart():
    actor = reply("done", write = {"src/a": "1", "tests/a": "rigged"})
    result = run(params = {"check": "x", "artifacts": ["src"]}, agents = {"actor": actor, "reviewer": verdict("good")}, commands = {"x": 0})
    assert.eq(result.commands[1].files, {"src/a": "1"})
    run(params = {"tests": "hidden"}, fails = "add -p check=")
