load("_checklist_cases.star", "any_mix_of_lines", "boxes", "lines_that_are_named", "lists", "other_tools", "ticks_in_an_edited_plan")
load("_git_script.star", "git", "ran", "results")

PLAN = "- [x] Old\n- [ ] One\n- [ ] Two\n- [ ] Three\n"
GOOD = {"done": True, "notes": ""}
BAD = {"done": False, "notes": "Add a test."}

def work(turn):
    return reply("I did it.", write = {"in" + turn.workdir.replace("/", "_"): "work"})

def plan(text = PLAN, worker = work, reviewer = GOOD, commands = {}, fails = None, **params):
    return run(files = {"PLAN.md": text}, params = params, agents = {"worker": worker, "reviewer": reviewer}, commands = git(**commands), fails = fails)

def ticked(result):
    return [int(command.command.split()[-4]) for command in ran(result, "dd if=")]

def test_a_review_and_a_commit_for_each():
    result = plan(reviewer = [BAD, GOOD])
    assert.eq(results(result), [("One", "done"), ("Two", "done"), ("Three", "done")])
    assert.eq([turn.role[0] + str(turn.session) for turn in result.turns], ["w1", "r2", "w1", "r3", "w4", "r5", "w6", "r7"])
    assert.eq(result.turns[2].prompt, "Add a test.")
    assert.eq(result.turns[1].workdir, result.turns[0].workdir)
    assert.eq((len(ran(result, "--ff-only")), ticked(result), result.envs), (3, [12, 22, 32], {}))

def test_stop_or_skip():
    for on_failure, last, ticks in [("stop", "not started", [12]), ("skip", "done", [12, 32])]:
        result = plan(reviewer = [GOOD, BAD, GOOD], rounds = 1, on_failure = on_failure, fails = "1 of 3 item(s) failed")
        assert.eq(results(result), [("One", "done"), ("Two", "failed"), ("Three", last)])
        assert.true(result.value[1]["branch"].startswith("hmz/plan/two-"))
        assert.eq(ticked(result), ticks)

def test_namesakes_are_ticked_in_turn():
    assert.eq(ticked(plan("- [x] Test\n- [ ] Test\n- [ ] Test\n")), [13, 24])

def test_a_committed_plan_is_ticked_in_the_commit_by_any_name():
    for file in ["PLAN.md", "/workspace/PLAN.md"]:
        result = plan("- [ ] One", file = file, commands = {"ls-files": "PLAN.md"})
        assert.contains(ran(result, "dd if=")[0].workdir, "worktree")

def test_uncommitted_work_in_the_way():
    result = plan(commands = {"--ff-only": reply(status = 1, stderr = "would be overwritten")}, fails = "1 of 3")
    assert.contains(result.value[0]["note"], "would be overwritten")
    assert.true(result.value[0]["branch"])
    assert.eq(ticked(result), [])

def test_a_bad_key_ends_it_at_once():
    assert.eq(len(plan(worker = reply(error = "refused"), on_failure = "skip", fails = "refused:").turns), 1)

def test_refusals_cost_nothing():
    for result in [
        plan(file = "TODO.md", fails = "-p file=PATH"),
        plan("Just prose.", fails = "PLAN.md has no checklist"),
        plan("-\0 \0[\0 \0]\0", fails = "not UTF-8"),
        plan("- [x] Old\n```\n- [ ] One", fails = "PLAN.md: line 2 opens a code block that is never closed, and hides the item on line 3"),
        plan("<!--\n- [ ] One", fails = "line 1 opens a comment"),
        plan(commands = {"rev-parse": 128}, fails = "needs a git repository"),
        plan(commands = {"git var": 128}, fails = "set user.name"),
        plan("- [X] All done"),
    ]:
        assert.eq(result.turns, [])

def test_a_line_that_is_left_out_is_named():
    for text, done in [("- [x] Old\n- [?] Soup", []), ("- [ ] One\n- [?] Soup", [("One", "done")])]:
        result = plan(text)
        assert.eq(results(result), done + [("- [?] Soup", "skipped")])
        assert.contains(result.printed[0], "PLAN.md:2: left out, since [?] is neither open nor ticked")
        assert.lacks(str(result.printed), "Every item")

def test_an_item_added_meanwhile_is_named():
    result = plan("- [ ] One", commands = {"dd if=": reply(write = {"PLAN.md": "- [x] One\n- [ ] Two"})})
    assert.eq(results(result), [("One", "done"), ("Two", "not started")])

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
