load("_table.star", "results", "states")

def fix(turn):
    item = turn.prompt.split()[1]
    return reply("fixed", write = {item: "fixed"}, takes = "1m")

def fan_out(worker = fix, fails = None, params = {}, files = {}, resumes = [], **commands):
    return run(
        task = "Fix {item} now.",
        params = {"items": "list", "check": "check", "preflight": False} | params,
        agents = {"worker": worker},
        commands = {"list": "a\r\n\nb\nc\na\n", "check": 0} | commands,
        files = files,
        fails = fails,
        resumes = resumes,
    )

def ran(result, name):
    return [command for command in result.commands if command.command == name]

def needs(path):
    return lambda check: int(path not in check.files)

def test_items_overlap_up_to_the_limit():
    result = fan_out(params = {"limit": 2})
    assert.eq(results(result), [("a", "done"), ("b", "done"), ("c", "done")])
    assert.eq([turn.at for turn in result.turns], [0, 0, 60])
    assert.eq((result.files, result.commits, result.envs), ({"a": "fixed", "b": "fixed", "c": "fixed"}, ["a", "b", "c"], {}))

    # The first needs no second check, since the branch has not moved.
    assert.eq([check.vars["ITEM"] for check in ran(result, "check")], ["a", "b", "c", "b", "c"])
    assert.eq(ran(result, "check")[-1].files, result.files)

def test_a_failed_item_stays_on_a_branch():
    result = fan_out([fix, fix, fix, "I cannot."], "1 of 3 item(s) failed", check = lambda check: int(check.vars["ITEM"] == "b"))
    assert.eq(results(result), [("a", "done"), ("b", "failed"), ("c", "done")])
    assert.true(result.value[1]["branch"].startswith("hmz/fan_out/b-"))
    assert.eq((result.files.keys(), result.branches.values()), (["a", "c"], [{"b": "fixed"}]))
    assert.contains(result.printed[-1], "b (not done after 3 round(s): The check `check` fails with status 1.)")
    assert.eq(result.value[1]["note"], "not done after 3 round(s): The check `check` fails with status 1.")
    assert.eq(states(result), {"a": ("done", "landed"), "b": ("failed", "kept"), "c": ("done", "landed")})
    assert.eq([command.item for command in result.commands if not command.item or command.item != command.vars["ITEM"]], [""])

def test_half_the_work_of_a_failed_turn_never_lands():
    worker = [reply(error = "killed", write = {"a": "half"}), reply(write = {"a": "whole"})]
    result = fan_out(worker, list = "a", resumes = [{}])
    assert.eq((result.turns[1].files, result.files, result.branches), ({"a": "half"}, {"a": "whole"}, {}))
    assert.eq((states(result), result.board["a"].turns), ({"a": ("done", "landed")}, 2))

def test_the_worker_resolves_a_conflict():
    worker = [reply(write = {"log": "a"}), reply(write = {"log": "b"}), "I looked.", reply(write = {"log": "a b"})]
    result = fan_out(worker, list = "a\nb")
    assert.eq(result.files, {"log": "a b"})
    assert.contains(result.turns[2].prompt, "Resolve the conflicts in: log")
    assert.eq(result.turns[3].prompt, "Conflict markers are left in: log")

def test_markers_are_never_committed():
    result = fan_out([reply(write = {"log": "a"}), reply(write = {"log": "b"}), "I looked."], "1 of 2", list = "a\nb")
    assert.eq((result.files, result.branches.values(), result.envs), ({"log": "a"}, [{"log": "b"}], {}))

def test_what_passes_alone_may_fail_merged():
    result = fan_out([fix, fix, "I cannot."], "1 of 2", list = "a\nb", check = lambda check: int(len(check.files) > 1))
    assert.eq(result.files, {"a": "fixed"})
    assert.eq(states(result), {"a": ("done", "landed"), "b": ("failed", "kept")})

def test_an_ignored_file_cannot_pass_the_check():
    writes = reply(write = {"a": "fixed", "build/gen": "x"})
    scene = dict(list = "a", check = needs("build/gen"), files = {".gitignore": "build/"})
    result = fan_out(writes, "1 of 1", **scene)
    assert.contains(result.turns[1].prompt, "would be lost: build/gen")
    assert.eq((result.commits, result.envs.values()[0]["build/gen"]), ([], "x"))
    assert.contains(result.value[0]["note"], result.envs.keys()[0])

    result = fan_out([writes, reply(write = {".gitignore": ""})], params = {"rounds": 1}, resumes = [{}], **scene)
    assert.eq((result.files["build/gen"], result.envs, result.branches), ("x", {}, {}))

def test_work_on_an_ignored_file_of_the_users_is_kept():
    files = {".gitignore": "build/", "build/gen": "old"}
    result = fan_out(reply(write = {"build/gen": "new"}), "1 of 1", list = "a", files = files, check = lambda check: int(check.files == files))
    assert.contains(result.turns[1].prompt, "would be lost: build/gen")
    assert.eq((result.files, result.envs.values()[0]["build/gen"]), (files, "new"))

def test_the_workers_dependencies_count_only_with_a_changed_manifest():
    scene = dict(list = "a\nb", check = needs("node_modules/new"), files = {".gitignore": "node_modules"})
    fan_out([reply(write = {name: "", "node_modules/new": ""}) for name in ("a", "b")], "2 of 2", **scene)
    result = fan_out([reply(write = {name + "/package.json": "", "node_modules/new": ""}) for name in ("a", "b")], **scene)
    assert.eq((result.commits, len(result.turns)), (["a", "b"], 2))

def test_what_a_check_writes():
    def formats(check):
        return reply(write = {"a": check.files["a"].upper(), "log": check.files["log"] + ".", "report": "new"})

    result = fan_out(list = "a", check = formats, files = {"log": ""})
    assert.eq(result.files, {"a": "FIXED", "log": ""})
    assert.contains([check.files for check in ran(result, "check")], result.files)

    def spoils(check):
        return reply(write = {"a": "spoilt"}, status = int(check.files["a"] != "fixed"))

    assert.eq(fan_out(list = "a", check = spoils).files, {"a": "fixed"})

def test_the_setup_runs_once_in_each_copy_and_lands_nothing():
    result = fan_out(list = "a", params = {"setup": "setup", "preflight": True}, setup = reply(write = {"db": ""}), check = needs("db"))
    places = [setup.workdir for setup in ran(result, "setup")]
    assert.eq((len(places), len(set(places)), result.files), (3, 3, {"a": "fixed"}))

def test_the_list():
    assert.eq(fan_out(list = 1).value, [])
    assert.eq(results(fan_out(list = reply("a", status = 1))), [("a", "done")])
    fan_out(list = reply(stderr = "not found", status = 127), fails = "`list` failed with status 127: not found")
    fan_out(list = "\n".join([str(n) for n in range(1001)]), fails = "lists 1001 items")

def test_names_as_git_quotes_them():
    for listed, want in {
        r'"r\303\251sum\303\251.txt"': ["résumé.txt"],
        r'"\346\227\245 \360\237\231\202":3:say "\303"': [r'日 🙂:3:say "\303"'],
        r'"a\tb\"\\"': ['a\tb"\\'],
        '"plain"\n"a\\d"\n"a\\n" b\n"a\\': ['"plain"', '"a\\d"', '"a\\n" b', '"a\\'],
        "a\nb\0 c\0": ["a\nb", " c"],
    }.items():
        assert.eq([row["item"] for row in fan_out("Nothing to do.", list = listed).value], want)
