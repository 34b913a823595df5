def states(result):
    return {name: item.state for name, item in result.board.items()}

def test_items_and_phases():
    result = run(flow = ":fixing", agents = {"a": reply(takes = 10, cost = 2)}, commands = {"test b.go": 1, "test": 0, "git": 0})
    assert.eq([name for name, item in result.board.items() if not item.phase], ["fix / a.go", "fix / b.go", "fix / a.go (2)"])
    good, bad, all = result.board["fix / a.go (2)"], result.board["fix / b.go"], result.board["fix"]
    assert.eq((good.state, good.status, good.winner, good.seconds, good.cost), ("done", "", True, 10, 2))
    assert.eq((bad.state, bad.status, bad.winner), ("failed", "the check failed", False))
    assert.eq((all.turns, all.cost), (3, 6))
    assert.eq(result.turns[1].item, "fix / b.go / edit")
    assert.eq([command.command for command in result.commands if command.housekeeping], ["git gc", "git gc", "git status"])
    assert.eq(result.commands[-1].item, "")

def test_any_value_has_a_name():
    assert.eq(list(run(flow = ":naming").board), ["T", "v", "x, 2", "3", "item 5", "item 6", "a", "naming", "n1"])

def test_how_items_end():
    result = run(flow = ":ending")
    assert.eq(states(result), {"raises": "failed", "slow": "stopped", "never": "stopped", "later": "done", "skipped": "done", "waits": "stopped"})
    assert.eq([result.board[name].status for name in ["raises", "skipped", "waits"]], ["no luck", "done already", "waiting for CI"])
    assert.eq(result.board["later"].seconds, 10)

def test_a_called_flow_has_phases_of_its_own():
    result = run(flow = ":calling", agents = {"a": "ok"})
    assert.eq({name: item.turns for name, item in result.board.items()}, {"outer": 4, "outer / sub": 3, "outer / sub / round": 3, "outer / sub / rest": 0})

def test_a_resume_rebuilds_the_board():
    result = run(flow = ":halting", agents = {"a": reply(takes = 10, cost = 1)}, resumes = [{}])
    assert.eq([(item.state, item.seconds, item.cost) for item in result.board.values()], [("done", 10, 1), ("done", 20, 2)])

def test_mistakes():
    for task, words in {
        "winner": 'no item here is named "onee"; did you mean',
        "state": 'want "done", "failed"',
        "work": "want a function",
        "name": "or False",
        "phase": "want some words",
    }.items():
        run(flow = ":mistaken", task = task, fails = words)

def test_a_flow_may_have_its_own_globals_of_those_names():
    assert.eq(run(flow = "./old.star").value, ["OK", [1, 2], 3])
