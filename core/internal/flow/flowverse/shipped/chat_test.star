DROPPED = reply("it broke", error = "dropped")

def test_one_turn_with_nobody_there():
    result = run(task = "hi", agents = {"assistant": "a"})
    assert.eq((result.value, len(result.turns)), ("a", 1))

def test_a_talk_in_one_session():
    result = run(agents = {"assistant": ["a", "b"]}, human = ["hi", "more", " "])
    assert.eq(result.value, "b")
    assert.eq([(turn.session, turn.prompt) for turn in result.turns], [(1, "hi"), (1, "more")])

def test_nothing_to_say():
    run(fails = "there is nothing to say")

def test_only_the_first_failure_ends_it():
    run(task = "hi", agents = {"assistant": DROPPED}, human = ["x"], fails = "dropped: it broke")
    result = run(task = "hi", agents = {"assistant": ["a", DROPPED, "c"]}, human = ["x", "y"])
    assert.eq((result.value, result.printed), ("c", ["That turn failed: it broke"]))
