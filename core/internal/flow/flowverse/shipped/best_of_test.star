def wrote(text):
    return reply("I wrote " + text, write = {"a.txt": text}, takes = "1m")

def test_the_judge_picks_among_those_that_pass():
    result = run(
        params = {"n": 5, "check": "test"},
        files = {"a.txt": "old", "mine.txt": "uncommitted"},
        agents = {
            "worker": [wrote("bad"), wrote("fair"), "I did nothing.", reply(error = "killed"), wrote("best")],
            "judge": {"winner": 5, "why": "neat"},
        },
        commands = {"test": lambda check: 1 if check.files["a.txt"] == "bad" else 0},
    )
    assert.eq(result.value, {"winner": 5, "why": "neat", "answer": "I wrote best", "files": ["a.txt"]})
    assert.eq(result.files, {"a.txt": "best", "mine.txt": "uncommitted"})
    assert.eq((result.seconds, result.envs), (60, {}))
    assert.contains(result.turns[-1].prompt, "+fair")
    assert.lacks(result.turns[-1].prompt, "+bad")
    tries = [item for item in result.board.values() if not item.phase]
    assert.eq([item.state for item in tries], ["failed", "done", "failed", "failed", "done"])
    assert.eq([(item.title, item.status) for item in tries if item.winner], [("try 5", "applied")])

def test_one_left_needs_no_judge():
    assert.eq(run(agents = {"worker": ["nothing", wrote("only"), "nothing"]}).value["winner"], 2)

def test_none_is_fit():
    result = run(params = {"check": "test"}, agents = {"worker": wrote("x")}, commands = {"test": 1}, fails = "none of the 3 tries")
    assert.eq(result.files, {})

def test_the_judge_cannot_pick_one_that_is_out():
    run(agents = {"worker": [wrote("a"), wrote("b"), "nothing"], "judge": {"winner": 3, "why": ""}}, fails = "schema:")

def test_a_busy_model_is_waited_for():
    busy = reply(error = "throttled")
    assert.eq(run(params = {"n": 1}, agents = {"worker": [busy, busy, wrote("a")]}).seconds, 30 + 60 + 60)

def test_a_conflict_loses_nothing():
    # The judge works in the workspace, so here it stands in for the user.
    judge = reply({"winner": 1, "why": ""}, write = {"a.txt": "mine"})
    result = run(agents = {"worker": wrote("theirs"), "judge": judge}, fails = "conflict:")
    assert.eq((result.files, len(result.envs)), ({"a.txt": "mine"}, 3))

def test_the_winner_is_checked_with_what_the_user_has_changed():
    judge = reply({"winner": 1, "why": ""}, write = {"b.txt": "mine"})
    commands = {"test": lambda check: int(len(check.files) > 1)}
    result = run(params = {"check": "test"}, agents = {"worker": wrote("a"), "judge": judge}, commands = commands, fails = "is not fit to apply")
    assert.eq(result.files, {"b.txt": "mine"})

def test_an_ignored_file_cannot_pass_the_check():
    writes = reply(write = {"a.txt": "a", "build/gen": "x"})
    commands = {"test": lambda check: int("build/gen" not in check.files)}
    scene = dict(params = {"n": 1, "check": "test"}, files = {".gitignore": "build/"}, commands = commands)
    result = run(agents = {"worker": writes}, fails = "would be lost: build/gen", **scene)
    assert.eq((result.files.keys(), result.envs.values()[0]["build/gen"]), ([".gitignore"], "x"))

    result = run(agents = {"worker": [writes, reply(write = {".gitignore": ""})]}, **scene)
    assert.contains(result.turns[1].prompt, "would be lost: build/gen")
    assert.eq(result.value["files"], [".gitignore", "a.txt", "build/gen"])

def test_a_resume_tries_again():
    scene = dict(params = {"n": 1, "check": "test"}, agents = {"worker": [wrote("bad"), wrote("good")]})
    commands = {"test": lambda check: int(check.files.get("a.txt") != "good"), "true": 0}
    assert.eq(run(commands = commands, resumes = [{}], **scene).files, {"a.txt": "good"})
    assert.eq(len(run(commands = commands, resumes = [{"check": "true"}], **scene).turns), 1)

def test_the_setup_is_no_part_of_a_try():
    result = run(params = {"n": 1, "setup": "setup"}, agents = {"worker": wrote("a")}, commands = {"setup": reply(write = {"db": ""})})
    assert.eq(result.files, {"a.txt": "a"})

def test_a_pool_takes_the_tries_and_is_given_back():
    worker = [reply("no", error = "failed"), reply("yes", write = {"a": "1"})]
    result = run(params = {"n": 2}, envs = {"pool": {}}, agents = {"worker": worker})
    assert.eq((result.files, result.envs.keys()), ({"a": "1"}, ["/pool"]))
    assert.contains(result.turns[1].workdir, "instance")

def test_an_upgrade_is_checked_with_what_it_installs():
    scene = dict(
        params = {"n": 1, "check": "test"},
        files = {".gitignore": "node_modules", "package.json": "4", "node_modules/lib": "4"},
        agents = {"worker": reply(write = {"package.json": "5", "node_modules/lib": "5"})},
    )
    run(commands = {"test": lambda check: int(check.files["node_modules/lib"] != "4")}, fails = "none of the 1 tries", **scene)
    assert.contains(run(commands = {"test": 0}, **scene).printed[-1], "changes package.json, so install")

def test_a_stale_build_cannot_pass_the_check():
    scene = dict(
        params = {"n": 1, "check": "test", "preflight": False},
        files = {".gitignore": "dist", "src": "good", "dist/out": "good"},
        agents = {"worker": reply(write = {"src": "bad", "dist/out": "bad"})},
    )
    run(commands = {"test": lambda check: int(check.files["dist/out"] != "good")}, fails = "what you built: dist/out", **scene)

    # A check that builds for itself runs only once.
    assert.eq(len(run(commands = {"test": reply(write = {"dist/out": "new"})}, **scene).commands), 1)
