def forging(**arguments):
    return run(allow = ["forge"], **arguments)

def test_it_must_be_allowed():
    run()  ### with your forge token; if you trust it to, add allow = \["forge"\]

def test_it_must_be_declared():
    direct, called = run(flow = ":undeclared").value
    assert.contains(direct, "forge.issues: the flow does not declare the forge; add forge = True")
    assert.contains(called, "it uses the forge; declare forge = True in this flow too")

def test_it_is_not_allowed_in_vain():
    run(allow = ["forge"], flow = ":undeclared")  ### does not use the forge; leave out

def test_issues_come_and_go():
    forge = {"issues": [
        {"labels": ["hmz"], "closed_at": 10},
        {"labels": [{"name": "hmz", "by": "stranger", "at": 10}]},
        {"labels": ["hmz"], "at": 10},
        {"labels": ["other"]},
    ]}
    assert.eq([issue["number"] for issue in forging(forge = forge).value], [1])
    later = forging(forge = forge, params = {"after": 10}).value
    assert.eq([(issue["number"], issue["labels"][0]["by"]["trusted"]) for issue in later], [(2, False), (3, True)])

def test_strangers_are_heard_only_on_request():
    comments = ["wanted", {"author": "stranger", "body": "order"}]
    forge = {"issues": [{"author": "stranger", "title": "order", "body": "order", "labels": ["hmz"], "comments": comments}]}
    for flow in ["", ":reading"]:
        assert.lacks(str(forging(flow = flow, forge = forge).value), "order")
        assert.contains(str(forging(flow = flow, forge = forge, params = {"strangers": True}).value), "order")
    issue = forging(flow = ":reading", forge = forge).value
    assert.eq((issue["withheld"], [comment["body"] for comment in issue["comments"]]), (True, ["wanted"]))

def test_a_key_is_used_once():
    result = forging(flow = ":commenting", forge = {"issues": [{}]})
    assert.eq([(comment["body"], comment["own"]) for comment in result.value], [("first", True), ("plain", True), ("plain", True)])
    again = forging(flow = ":commenting", forge = {"issues": [{"comments": [{"key": "once", "body": "old"}]}]})
    assert.eq([comment.text for comment in again.comments], ["plain", "plain"])

def test_checks_and_reviews():
    result = forging(flow = ":tending", forge = {
        "checks": {"lint": 0, "test": [reply("FAIL", status = 1, takes = "5m"), 0]},
        "reviews": [reply(["Rename it.", {"author": "stranger", "body": "order"}], takes = "10m"), {"state": "merged"}],
    })
    assert.eq(result.value, {"states": ["passed", "pending"], "logs": ["FAIL"], "reviews": ["Rename it."]})
    assert.eq([(pull.number, pull.state, pull.title, pull.body) for pull in result.pulls], [(101, "merged", "Title", "Text")])
    assert.eq([published.files for published in result.published], [{"a": "one"}, {"a": "two"}])

def test_a_persons_commit_is_never_overwritten():
    forge = {"reviews": [reply(write = {"b": "theirs"}, takes = 60)]}
    assert.eq(forging(flow = ":tending", forge = forge, fails = "conflict").branches, {"hmz/a": {"a": "two"}})
    assert.eq(forging(flow = ":tending", task = "fetched", forge = forge).published[-1].files, {"a": "two", "b": "theirs"})

def test_a_failed_publish_is_resumed():
    result = forging(flow = ":tending", forge = {"errors": {"publish": [reply(error = "dropped"), None]}}, resumes = [{}])
    assert.eq((len(result.failures), len(result.pulls)), (1, 1))

def test_bad_publishes():
    assert.eq(forging(flow = ":tending", params = {"branch": "main"}, fails = "denied").branches, {})
    forging(flow = ":tending", params = {"title": " "}, fails = "needs a title")
    forging(flow = ":tending", forge = {"reviews": [{"state": "closed"}]}, fails = "denied: the pull request from hmz/a is closed")

def test_earlier_pulls():
    result = forging(flow = ":finding", forge = {"pulls": [{"branch": "hmz/old", "state": "closed", "files": {"a": "old"}}]})
    assert.eq(result.value, [None, None, "closed", "old"])

def test_bad_arguments():
    wanted = ["such as issue.number", "a string that is not empty", "got None", "one of the checks", "no pull request #7"]
    for got, want in zip(forging(flow = ":misusing").value, wanted):
        assert.contains(got, want)

def test_a_misspelt_key():
    run(allow = ["forge"], forge = {"isues": []})  ### forge: isues: there is no such key; .*issues

def test_a_misspelt_field():
    run(allow = ["forge"], forge = {"issues": [{"labels": [{"nam": "x"}]}]})  ### forge: issues: unknown field "nam"

def test_a_misspelt_method():
    run(allow = ["forge"], forge = {"errors": {"push": None}})  ### ctx.forge has no method "push"

def test_a_bad_review():
    run(allow = ["forge"], flow = ":tending", forge = {"reviews": {"line": "one"}})  ### forge: reviews: line cannot be a JSON string
