def test_eq():
    assert.eq([1], [2])  ### got \[1\], want \[2\]

def test_true():
    assert.true("")  ### got "", want something true

def test_contains():
    assert.contains("abc", "x")  ### "abc" does not contain "x"

def test_lacks():
    assert.lacks({"k": 1}, "k")  ### contains "k"

def test_the_flow_fails():
    run(task = "x", agents = {"a": reply("no", error = "spent")})  ### ended with spent: no\n.*flow.star:2:

def test_it_fails_otherwise():
    run(task = "x", agents = {"a": reply("no", error = "spent")}, fails = "lost")  ### ended with "spent: no", want "lost"

def test_it_does_not_fail():
    run(task = "x", agents = {"a": "ok"}, fails = "lost")  ### returned "ok", want it to fail

def test_no_reply_is_never_excused():
    run(flow = ":spender", fails = "reply")  ### b has no reply.*flow.star:17

def test_no_command():
    run(flow = ":racing", agents = {"a": reply(takes = 1)})  ### add commands = {"slow": 0}

def test_a_script_fails():
    def check(turn):
        assert.eq(turn.prompt, "less")  ### got "more", want "less"

    run(flow = ":spender", agents = {"b": check})

def test_no_end():
    run(flow = ":spender", agents = {"b": "ok"})  ### still going after 100000 effects

def test_names():
    run(agents = {"aa": ""}, params = {"n": 1}, budget = {"coast": 1}, envs = {"e": {}})  ### no param "n".*coast.*no role "aa".*no environment "e"

def test_no_such_flow():
    run(flow = ":racin")  ### did you mean "racing"

def test_a_bad_reply():
    reply(write = {"a": 1})  ### the file a is int
