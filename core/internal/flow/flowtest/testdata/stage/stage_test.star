def test_the_clock_decides_a_race():
    def racing(turn, command, fails = None):
        agents = {"a": reply("turn", takes = turn, write = {"turn": ""})}
        return run(flow = ":racing", agents = agents, commands = {"slow": reply("command", takes = command)}, fails = fails)

    assert.eq(racing(10, 20).value, ["turn", 10])
    assert.eq(racing(10, 10).value, ["turn", 10])
    assert.eq((racing("1h", 0.5).value, racing("1h", 0.5).files), (["command", 0.5], {}))
    assert.eq(racing("1h", "2h", "timeout:").seconds, 100)

def test_steering_and_usage():
    result = run(flow = ":steering", agents = {"a": reply(takes = 10, cost = 0.25, tokens = 7)})
    assert.eq([(steer.at, steer.session, steer.text) for steer in result.steers], [(5, 1, "left")])
    assert.eq([turn.session for turn in result.turns], [1, 2])
    assert.eq([result.value[key] for key in ["cost", "output_tokens", "seconds"]], [0.5, 14, 20])

def test_a_call_has_its_own_budget():
    for budget, turns, seconds in [
        ({"cost": 3}, 3, 33),
        ({"duration": 15}, 2, 21),
        ({"duration": 15, "graceful": False}, 2, 15),
        ({"output_tokens": 150, "graceful": False}, 2, 21),
    ]:
        result = run(flow = ":calling", task = json.encode(budget), agents = {"a": reply("ok", takes = 10, cost = 1)})
        assert.contains(result.value[0], "the call's budget is spent")
        assert.eq((len(result.turns) - 1, result.turns[-1].at), (turns, seconds))

def test_the_runs_budget_cannot_be_caught():
    result = run(flow = ":calling", task = '{"cost": 9}', budget = {"cost": 2}, agents = {"a": reply(cost = 1)}, fails = "budget: the run's")
    assert.eq(len(result.turns), 2)

def test_a_persons_time_is_free():
    result = run(flow = ":asking", budget = {"duration": 1}, human = [reply("late", takes = 6), True])
    assert.eq((result.value, result.seconds), (["timeout", True, "", 0], 5))
    assert.eq(result.questions[1].options, ["yes", "no"])

def test_environments():
    result = run(flow = ":filing", files = {"old": "a\n"}, envs = {"data": {"seed": "b"}}, commands = {"rm": reply(write = {"old": None})})
    assert.eq(result.value, ["diff --git a/old b/old\n--- a/old\n+++ b/old\n-a\n", None, ["not_found", "denied", "not_found"]])
    assert.eq((result.files, result.envs), ({"sub/new": "1"}, {"/data": {"copy": "a\nb", "seed": "b"}}))

def test_another_module():
    assert.eq(run(flow = "goal", agents = {"worker": lambda turn: turn.prompt}).value, "/goal the task")

def test_hooks_tools_and_verify():
    calls = [{"moment": "pre_tool_use", "command": c} for c in ["ls", "rm x"]] + [
        {"moment": "notification", "message": "nobody listens"},
        {"moment": "tool", "tool": "double", "input": {"n": 4}},
    ]
    written = {"src/a": "1", "src/t": "theirs", "a.md": "2", "other": "3"}
    result = run(flow = ":hooked", agents = {"a": reply(calls = calls, write = written)}, commands = {"": 0})
    assert.eq([(c.block, c.text, c.at) for c in result.calls], [(False, None, 3), (True, "no rm", 6), (False, "8", 6)])
    assert.eq(result.commands[0].files, {"a.md": "2", "src/a": "1", "src/t": "ours"})

def test_a_halt_is_a_failure():
    result = run(flow = ":halting", agents = {"a": "ok"}, commands = {"test": 1}, fails = "failed: still red")
    assert.eq([result.value, result.failures], ["test", []])

def test_resumes_go_on_after_each_halt():
    result = run(flow = ":halting", agents = {"a": "ok"}, commands = {"test": [1, 1, 0]}, resumes = [{}, {}])
    assert.eq([result.value, result.failures, len(result.turns), len(result.commands)], ["green", ["failed: still red"] * 2, 1, 3])

def test_a_resume_needs_a_failure():
    run(flow = ":halting", agents = {"a": "ok"}, commands = {"test": 0}, resumes = [{}])  ### nothing for resume 1

def test_a_resume_mends_a_param():
    result = run(flow = ":halting", agents = {"a": "ok"}, commands = {"test": 1, "true": 0}, resumes = [{}, {"check": "true"}])
    assert.eq([len(result.turns), [c.command for c in result.commands]], [1, ["test", "test", "true"]])
