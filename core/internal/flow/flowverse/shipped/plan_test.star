load("_checklist_cases.star", "any_mix_of_lines", "boxes", "lines_that_are_named", "lists", "other_tools", "ticks_in_an_edited_plan")
load("_table.star", "results")

PLAN = "- [x] Old\n- [ ] One\n- [ ] Two\n- [ ] Three\n"
GOOD = {"done": True, "notes": ""}
BAD = {"done": False, "notes": "Add a test."}

def work(turn):
    return reply("I did it.", write = {"in" + turn.workdir.replace("/", "_"): "work"})

def plan(text = PLAN, worker = work, reviewer = GOOD, commands = {}, fails = None, resumes = [], files = {}, **params):
    agents = {"worker": worker, "reviewer": reviewer}
    return run(files = {"PLAN.md": text} | files, params = params, agents = agents, commands = commands, fails = fails, resumes = resumes)

def ticked(result):
    """Returns the offsets of the ticked boxes."""
    text = result.files["PLAN.md"]
    return [at for at in range(len(text)) if text[at:at + 3] == "[x]"]

def roles(result):
    return "".join([turn.role[0] for turn in result.turns])

def test_a_review_and_a_commit_for_each():
    result = plan(reviewer = [BAD, GOOD])
    assert.eq(results(result), [("One", "done"), ("Two", "done"), ("Three", "done")])
    assert.eq([turn.role[0] + str(turn.session) for turn in result.turns], ["w1", "r2", "w1", "r3", "w4", "r5", "w6", "r7"])
    assert.eq(result.turns[2].prompt, "Add a test.")
    assert.eq((result.turns[1].workdir, result.turns[1].files["PLAN.md"]), (result.turns[0].workdir, PLAN))
    assert.eq((result.commits, ticked(result), result.envs), (["One", "Two", "Three"], [2, 12, 22, 32], {}))

def test_stop_or_skip():
    for on_failure, last, ticks in [("stop", "not started", [2, 12]), ("skip", "done", [2, 12, 32])]:
        result = plan(reviewer = [GOOD, BAD, GOOD], rounds = 1, on_failure = on_failure, fails = "1 of 3 item(s) failed")
        assert.eq([item.state for item in result.board.values()], ["done", "failed", "done" if last == "done" else "stopped"])
        assert.eq(results(result), [("One", "done"), ("Two", "failed"), ("Three", last)])
        assert.true(result.value[1]["branch"].startswith("hmz/plan/two-"))
        assert.eq(result.branches.keys(), [result.value[1]["branch"]])
        assert.eq(ticked(result), ticks)

def test_a_resume_goes_on_with_the_failed_item():
    result = plan(reviewer = [GOOD, BAD, BAD, GOOD], rounds = 1, resumes = [{}])
    assert.eq((roles(result), result.commits, result.branches, result.envs), ("wrwrrwrwr", ["One", "Two", "Three"], {}, {}))
    assert.contains(result.turns[5].prompt, "This was the trouble:\nAdd a test.")
    assert.eq(result.turns[5].files, result.turns[3].files)

def test_a_mended_check_costs_no_more_work():
    result = plan("- [ ] One", check = "wrong", rounds = 1, commands = {"wrong": 1, "right": 0}, resumes = [{"check": "right"}])
    assert.eq((roles(result), result.commits), ("wr", ["One"]))

def test_a_check_that_cannot_run_costs_nothing():
    result = plan(check = "pytset", commands = {"pytset": reply(status = 127, stderr = "pytset: command not found")}, fails = "cannot be run")
    assert.eq((result.turns, result.envs), ([], {}))

def test_namesakes_are_ticked_in_turn():
    result = plan("- [x] Test\n- [ ] Test\n- [ ] Test\n", reviewer = [GOOD, BAD], fails = "1 of 2")
    assert.eq(ticked(result), [2, 13])

def test_the_check_sees_the_tick_under_any_name_of_the_plan():
    for file in ["PLAN.md", "./PLAN.md", "/workspace/PLAN.md"]:
        result = plan("- [ ] One", file = file, check = "check", commands = {"check": 0})
        assert.eq([check.files["PLAN.md"] for check in result.commands], ["- [ ] One", "- [x] One"])

def test_an_ignored_plan_is_ticked_in_the_checkout():
    assert.eq(ticked(plan("- [ ] One", files = {".gitignore": "PLAN.md"})), [2])

def test_the_worker_ticks_nothing():
    worker = reply(write = {"PLAN.md": PLAN.replace("[ ]", "[x]"), "a": "work"})
    assert.eq(ticked(plan(worker = worker, reviewer = [GOOD, BAD], fails = "1 of 3")), [2, 12])

def test_the_worker_writes_the_message():
    answer = "Done.\n<commit-message>\nfeat: one {item}\n\nBecause.\n</commit-message>"
    for template, want in {
        "{message}": "feat: one {item}\n\nBecause.",
        "[{epic}] {item} {other}": "[test] One {other}",
        "ABC-1 {message}": "ABC-1 feat: one {item}\n\nBecause.",
    }.items():
        result = plan("- [ ] One", worker = answer, message = template)
        assert.eq((result.commits, "<commit-message>" in result.turns[0].prompt), ([want], "{message}" in template))
    assert.eq(plan("- [ ] One", worker = lambda turn: turn.prompt).commits, ["One"])

def test_ignored_work_is_not_lost():
    files = {".gitignore": "build/"}
    alone = plan("- [ ] One", worker = reply(write = {"build/gen": "x"}), files = files, fails = "1 of 1")
    assert.contains(alone.turns[1].prompt, "would be lost: build/gen")
    assert.eq((ticked(alone), alone.envs.values()[0]["build/gen"]), ([], "x"))

    beside = plan("- [ ] One", worker = reply(write = {"build/gen": "x", "a": "x"}), files = files)
    assert.contains(beside.turns[1].prompt, "if it needs them: build/gen")
    assert.contains(beside.value[0]["note"], beside.envs.keys()[0])

def test_a_bad_key_ends_it_at_once():
    assert.eq(len(plan(worker = reply(error = "refused"), on_failure = "skip", fails = "refused:").turns), 1)

def test_refusals_cost_nothing():
    for result in [
        plan(file = "TODO.md", fails = "-p file=PATH"),
        plan("Just prose.", fails = "PLAN.md has no checklist"),
        plan("-\0 \0[\0 \0]\0", fails = "not UTF-8"),
        plan("- [x] Old\n```\n- [ ] One", fails = "PLAN.md: line 2 opens a code block that is never closed, and hides the item on line 3"),
        plan("<!--\n- [ ] One", fails = "line 1 opens a comment"),
        plan("- [X] All done"),
    ]:
        assert.eq(result.turns, [])

def test_a_line_that_is_left_out_is_named():
    for text, done in [("- [x] Old\n- [?] Soup", []), ("- [ ] One\n- [?] Soup", [("One", "done")])]:
        result = plan(text)
        assert.eq(results(result), done + [("- [?] Soup", "skipped")])
        assert.contains(result.printed[0], "PLAN.md:2: left out, since [?] is neither open nor ticked")
        assert.lacks(str(result.printed), "Every item")

def test_an_optional_item_is_offered():
    result = plan("- [ ]* One\n- [ ]* Two", worker = ["It adds nothing.", work])
    assert.contains(result.turns[0].prompt, "optional")
    assert.eq(results(result), [("One", "skipped"), ("Two", "done")])
    assert.eq(([turn.role for turn in result.turns], ticked(result)), (["worker", "worker", "reviewer"], [13]))

def test_the_worker_gets_its_section_of_a_long_plan():
    filler = "- [x] " + "é" * 40 + "\n"
    text = "# Shop\nUse Go.\n" + filler * 900 + "## Billing\nIn cents.\n" + filler * 900
    text += "### Refunds\nNever twice.\n" + filler * 900 + "- [ ] Write the tests\n\nSee refund.go.\n" + filler * 900
    worker, reviewer = plan(text).turns
    for part in ["Use Go.", "In cents.", "Never twice.", "See refund.go.", "line 2707 of PLAN.md, under: Shop > Billing > Refunds"]:
        assert.contains(worker.prompt, part)
    assert.true(len(worker.prompt) < 30000)
    assert.contains(reviewer.prompt, "Shop > Billing > Refunds")

def test_checklists_as_people_write_them():
    lists()
    boxes()
    lines_that_are_named()
    other_tools()
    ticks_in_an_edited_plan()

def test_every_open_line_is_done_or_named():
    any_mix_of_lines()

INSTALLED = {".gitignore": "node_modules", "package.json": "4", "node_modules/lib": "4"}

def test_an_upgrade_is_checked_with_what_it_installs():
    commands = {"test": lambda check: int(check.files["node_modules/lib"] != "4")}
    worker = [reply(write = {"package.json": "5", "node_modules/lib": "5"}), "I cannot."]
    result = plan("- [ ] One", worker, files = INSTALLED, commands = commands, check = "test", rounds = 1, resumes = [{}], fails = "1 of 1")
    assert.eq((result.commits, roles(result)), ([], "ww"))

def test_later_items_get_the_dependencies_that_passed():
    commands = {"test": lambda check: int(check.files["node_modules/lib"] != check.files["package.json"])}
    worker = [reply(write = {"package.json": "5", "node_modules/lib": "5"}), work]
    result = plan(worker = worker, files = INSTALLED, commands = commands, check = "test", rounds = 1)
    assert.eq((result.commits, result.envs, result.files["node_modules/lib"]), (["One", "Two", "Three"], {}, "4"))
    assert.eq([row["note"] for row in result.value], ["it changes package.json, so install the dependencies in your checkout", "", ""])
    assert.eq(len(result.commands), 4)
