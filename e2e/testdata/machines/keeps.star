"""What a user may do around rewind, apply and remove. The test looks for what was set aside."""

def same(what, got, want):
    if got != want:
        fail("%s: got %r, want %r" % (what, got, want))

def sh(env, script):
    return env.exec("set -e; " + script, check = True).stdout

def applies(env):
    tree = env.worktree()
    sh(tree, "sed -i s/9/theirs/ local.conf; echo 2 >key")
    env.apply(tree)
    same("an edit under --assume-unchanged", sh(env, "grep '[a-z]' local.conf"), "mine\ntheirs\n")
    same("a private file", sh(env, "stat -c %a key; cat key"), "600\n2\n")
    sh(tree, "mkdir out; echo worktree >out/3")
    tree.remove()

def rewinds(env):
    same("a rewind over an ignored .env", attempt(env.rewind, "old").error.kind, "conflict")
    ref = env.snapshot()
    sh(env, "echo on main >a; git add a; git commit -qm a; git switch -qc other HEAD~")
    sh(env, "echo on other >b; git add b; git commit -qm b; echo uncommitted >notes")
    env.rewind(ref)
    same("a rewind", sh(env, "ls; git branch --show-current; git log --format=%s"), "key\nlocal.conf\nmain\nnew\nold\n")

def removes(env):
    env.clone().remove()
    discarded = env.clone()
    discarded.write("out/0", "discarded\n")
    discarded.remove(discard = True)

    instance = env.instance(env)
    instance.write("out/2", "instance\n")
    instance.remove()

    # These two go when the run ends.
    sh(env.clone(), "mkdir out; echo clone >out/1; echo in a reflog >lost; git add lost; git commit -qm lost; git reset -q HEAD~; rm lost")
    env.scratch(id = "scratch").write("f", "scratch\n")

def main(ctx):
    applies(ctx.envs.there)
    rewinds(ctx.envs.there)
    removes(ctx.envs.there)

flow(main, envs = {"there": env()})
