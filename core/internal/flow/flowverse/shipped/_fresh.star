"""Runs the deciding check in a fresh copy, which holds just what would land.

The worker's own copy cannot decide: it may have files that git ignores. For the same reason, if the worker has
written ignored files that neither the check nor the setup writes anew, the check must pass with each version of them.
"""

load("_check.star", "run_check", "set_up", "setup_failure")

# Files that say what a project depends on. requirements*.txt is one too.
MANIFESTS = [
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "yarn.lock",
    "bun.lock",
    "bower.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "Pipfile.lock",
    "poetry.lock",
    "uv.lock",
    "pixi.toml",
    "go.mod",
    "Cargo.toml",
    "Gemfile",
    "Gemfile.lock",
    "composer.json",
    "composer.lock",
    "mix.exs",
    "Podfile",
    "pubspec.yaml",
]

# Files and folders that say what git's hooks do.
HOOKS = [".husky", ".githooks", ".git-hooks", ".pre-commit-config.", "lefthook.", ".lefthook", ".overcommit.", ".lintstagedrc", "lint-staged.config."]

FRESH = "The check runs in a fresh copy of the project with your changes, less any that you made to files that git ignores."

IGNORED = """git ignores these files, so your work on them would be lost: %s
If the work needs them, move them or change .gitignore so that git sees them. If it does not, delete the new ones."""

REBUILT = """It passes with the user's older version of what git ignores, but fails with what you built: %s
Mend the work, and build those again."""

def name_some(paths):
    return ", ".join(paths[:10]) + (" and %d more" % (len(paths) - 10) if len(paths) > 10 else "")

def is_manifest(file):
    name = path.basename(file)
    return name in MANIFESTS or "requirements" in file and name.endswith((".txt", ".in"))

def changes_manifests(copy, since = None):
    return any([is_manifest(path) for path in copy.changes(since = since)])

def is_hook(path, folder):
    return path.startswith(folder + "/") or any([part.startswith(tuple(HOOKS)) for part in path.split("/")])

def advice(paths, hooks = ".git/hooks"):
    """Returns what the user should know, now that changes to those paths are in their checkout. hooks is git's folder of them."""
    notes = []
    manifests = [path for path in paths if is_manifest(path)]
    if manifests:
        notes.append("it changes %s, so install the dependencies in your checkout" % name_some(manifests))
    changed_hooks = [path for path in paths if is_hook(path, hooks)]
    if changed_hooks:
        notes.append("it changes git hooks, so read %s before your next commit" % name_some(changed_hooks))
    return notes

def borrow_dependencies(ctx, copy, source):
    copy.borrow(source, source.ignored(ctx.workspace).dependencies)

def prepare(ctx, copy):
    """Sets up a copy for a worker. Returns the ignored files that the setup made, which are not the worker's."""
    if not ctx.params.setup:
        return []
    set_up(ctx, copy)
    copy.baseline()
    return ignored_work(ctx, copy, [], modified = True)

def ignored_work(ctx, copy, given, modified = False):
    """Returns the new files in a worker's copy that git ignores, and if asked the modified ones. given is what prepare() returned."""
    given = set(given)
    ignored = copy.ignored(ctx.workspace)
    return [path for path in ignored.new + (ignored.modified if modified else []) if path not in given]

def using(copy, fn, discard = True):
    """Returns fn(copy), and removes the copy however that ends. discard must be False if an agent works there."""
    value = filling(copy, fn, discard)
    copy.remove(discard = discard)
    return value

def filling(copy, fn, discard = True):
    """Returns fn(copy), and removes the copy if that fails."""
    filled = attempt(fn, copy)
    if not filled.ok:
        copy.remove(discard = discard)
        fail(filled.error)
    return filled.value

def check_with_build(ctx, fresh, work, vars, built):
    """Runs a check that has passed once more, with the ignored files that the worker built. Returns how it fails, or ""."""

    # A file that the setup or the check has just rebuilt is up to date, so the worker's version need not be tested.
    rebuilt = set(ignored_work(ctx, fresh, [], modified = True)) if built else []
    stale = [path for path in built if path not in rebuilt]
    if not stale:
        return ""
    fresh.borrow(work, stale)
    failed = run_check(ctx, fresh, vars)
    return failed["report"].rstrip() + "\n\n" + REBUILT % name_some(stale) if failed else ""

def check_in(ctx, fresh, work, vars, taken):
    """Returns why the check fails in fresh, and the files that it edited and gave to work. taken are those given before."""
    failure = setup_failure(ctx, fresh)
    if failure:
        return "In a fresh copy, " + failure, []
    unchecked = fresh.baseline()
    failed = run_check(ctx, fresh, vars)
    if failed:
        return failed["report"], []

    changes = fresh.changes()
    edited = [path for path, how in changes.items() if how != "added" and path not in taken]
    if not edited:
        return "", []

    # Run the check again. Edits that then stay the same, like a formatter's, join the work. Files that change again, like logs, do not.
    fresh.baseline()
    if run_check(ctx, fresh, vars):
        return "", []  # the check passed the work but fails on its own edits, so those are dropped
    restless = fresh.changes()
    lasting = [path for path in edited if path not in restless]
    if not lasting:
        return "", []
    print("The check has changed %s, so that is taken and checked again." % name_some(lasting))
    fresh.baseline(to = unchecked)
    fresh.restore([path for path in changes | restless if path not in lasting])
    work.apply(fresh)
    return "", lasting

def check_afresh(ctx, work, new_copy, gather = None, vars = {}, installs = False, built = [], spare = []):
    """Returns why the work in the copy work may not land, or "".

    gather() is called whenever the work has changed, and returns an objection or "".
    new_copy() returns a fresh copy with that work. With installs, it gets work's dependencies.
    built are the ignored files that the worker wrote: the check must pass without them, and with them.
    The check's own edits are given to work, but for those to the files in spare.
    """
    taken = list(spare)

    def check(fresh):
        if installs:
            borrow_dependencies(ctx, fresh, work)
        failure, edited = check_in(ctx, fresh, work, vars, taken)
        if failure:
            lost = "\n" + IGNORED % name_some(built) if built else ""
            return failure.rstrip() + "\n\n" + FRESH + lost, []
        return "" if edited else check_with_build(ctx, fresh, work, vars, built), edited

    for _ in range(3):
        objection = gather() if gather else ""
        if objection or not ctx.params.check:
            return objection
        failure, edited = using(new_copy(), check)
        if not edited:
            return failure
        taken.extend(edited)
    return "The check `%s` changes tracked files whenever it runs on this work, so what it passed is not what would land." % ctx.params.check
