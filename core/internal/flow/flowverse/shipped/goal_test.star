def test_one_turn():
    for task in ["tests pass", "/goal tests pass\n"]:
        result = run(task = task, agents = {"worker": "met"})
        assert.eq((result.value, [turn.prompt for turn in result.turns]), ("met", ["/goal tests pass"]))

def test_any_budget_cuts_it_off():
    agents = {"worker": reply("met", takes = "3h")}
    assert.eq(run(agents = agents, budget = {"duration": "1h"}, fails = "budget:").seconds, 3600)
    assert.eq(run(agents = agents, budget = {"duration": "1h", "graceful": False}, fails = "budget:").seconds, 3600)
