"""What must hold on every machine."""

def same(what, got, want):
    if got != want:
        fail("%s: got %r, want %r" % (what, got, want))

def kind(fn, *args, **kwargs):
    tried = attempt(fn, *args, **kwargs)
    return "ok" if tried.ok else tried.error.kind

def commands(env):
    ran = env.exec(["sh", "-c", 'printf %s "$1"; echo err >&2; exit 3', "sh", "-it's \"data\" $HOME\n"])
    same("a command", (ran.stdout, ran.stderr, ran.status), ("-it's \"data\" $HOME\n", "err\n", 3))
    same("its folder", env.exec("pwd").stdout, env.workdir + "\n")
    same("a long output", len(env.exec("head -c 5000000 /dev/zero").stdout), 5000000)
    same("no program", env.exec(["no-such-program"]).status, 127)
    same("variables", env.exec("echo $NAMED $CHECKS $AGENTS").stdout, "1 2\n")
    same("a timeout", kind(env.exec, "(sleep 1; touch late) & sleep 60", timeout = 0.3), "timeout")
    same("the fence", env.exec("touch ~/escaped").status != 0, True)

def files(env):
    binary = env.exec("printf '\\377\\000\\r\\n'").stdout
    env.write("a dir/-f", binary)
    same("a file", env.read("a dir/-f"), binary)
    env.exec("ln -s /etc/passwd out", check = True)
    same("faults", [kind(env.read, name) for name in ["none", "../x", "out"]], ["not_found", "denied", "denied"])
    before = env.fingerprint()
    env.exec("rm out", check = True)
    same("the fingerprint", (env.fingerprint() != before, env.fingerprint() == env.fingerprint()), (True, True))

def history(env):
    env.write("kept", "1\n")
    ref = env.snapshot()
    clone = env.clone()
    clone.write("kept", "2\n")
    same("a diff", "-1\n+2\n" in clone.diff(), True)
    same("an apply", env.apply(clone).files, ["kept"])
    same("a check", env.verify("cat kept t; ls", artifacts = ["kept"], files = {"t": "t\n"}).stdout, "2\nt\nkept\nt\n")
    env.rewind(ref)
    same("a rewind", env.read("kept"), "1\n")
    tree = env.worktree(ref)
    same("a worktree", tree.read("kept"), "1\n")
    tree.remove()
    return clone

def turns(ctx, env):
    agent = ctx.agents.a
    agent.tool(lambda: "from the flow", name = "ping")
    session = agent.session(env = env)
    same("a turn", session.turn("RUN<<echo $NAMED $CHECKS $AGENTS; pwd>>").text.strip(), "1 3\n" + env.exec("pwd").stdout.strip())
    same("a tool", session.turn("TOOL<<ping>>").text, "from the flow")
    same("a fork at home", "TOOL" in session.fork(env = ctx.workspace).turn("HISTORY<<>>").text, True)
    return session

def instances(ctx, env):
    ctx.workspace.write("sent", "out\n")
    copy = env.instance()
    copy.exec("mv sent back; chmod +x back", check = True)
    same("an instance", ctx.workspace.apply(copy).files, ["back", "sent"])
    copy.remove()
    tree = env.worktree(env.snapshot())
    same("one of a worktree", env.instance(tree).exec("cat kept; git status -s kept").stdout, "1\n")
    tree.remove()
    same("a removed one", kind(copy.read, "back"), "not_found")

def main(ctx):
    env = ctx.envs.there
    commands(env)
    files(env)
    clone = history(env)
    session = turns(ctx, clone)
    instances(ctx, env)
    session.turn("RUN<<echo work >work>>")
    ctx.workspace.exec("test -e go || { touch midway; sleep 600; }")
    same("a clone after a kill", clone.read("work"), "work\n")
    same("a conversation after a kill", "TOOL" in session.turn("HISTORY<<>>").text, True)
    same("what a timeout left", kind(env.read, "late"), "not_found")

flow(main, agents = {"a": agent()}, envs = {"there": env()})
