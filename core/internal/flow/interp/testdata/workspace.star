def main(ctx):
    w = ctx.workspace
    out = w.exec("exit 3")
    assert.eq((out.status, out.stdout, out.stderr), (3, "out\n", "first\nlast\n"))
    w.exec(["ls", "a b"], timeout = "2s", vars = {"A": "1"}, check = True)
    assert.eq(effects(), [
        ["exec", {"env": "workspace", "script": "exit 3"}],
        ["exec", {"env": "workspace", "argv": ["ls", "a b"], "vars": {"A": "1"}, "timeout": 2000000000}],
    ])
    assert.eq(attempt(w.exec, "exit 3", check = True).value["status"], 3)
    w.exec("exit 3", check = True)  ### command: "exit 3" exited with status 3: last$
---
def main(ctx):
    before = ctx.workspace.fingerprint()
    ctx.workspace.write("a.txt", "text")
    assert.eq(ctx.workspace.read("a.txt"), "text")
    assert.ne(ctx.workspace.fingerprint(), before)
    ctx.workspace.read("b.txt")  ### not_found: no b.txt
---
def main(ctx):
    exec = ctx.workspace.exec
    assert.fails(lambda: exec(""), "the command is empty")
    assert.fails(lambda: exec([]), "the command is empty")
    assert.fails(lambda: exec(["ls", 1]), "want only strings")
    assert.fails(lambda: exec({"ls": 1}), "want a list of strings")
    assert.fails(lambda: exec("ls", vars = {"A": 1}), '"A" is int, want string')
    assert.fails(lambda: exec("ls", vars = {"A=B": ""}), "cannot name a variable")
    assert.fails(lambda: exec("ls", timeout = -1), "not between 0")
    assert.fails(lambda: exec("ls", "-l"), "without a name")
    assert.eq(effects(), [])
