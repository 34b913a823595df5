"""Checks, on seeded random permissions, that a grant never allows more than its permission does."""

import random

from hmz.flows import *
from hmz.flows._grant import check_workdir, grant_of

PATHS = ["/", "~", ".", "/srv", "/srv/a", "~/a", "~/a/b", "./a", "./a/b", "./c"]
LEVELS = {"none": Access.NONE, "tools": Access.READ, "read": Access.READ, "all": Access.WRITE}


def granted(grant, path):
    level = LEVELS[grant[{"/": "system", "~": "user", ".": "local"}[path[0]]]]
    named = [
        access
        for key, access in (("read", Access.READ), ("write", Access.WRITE))
        for other in grant[key]
        if f"{path}/".startswith(f"{other}/")
    ]
    return max([level, *named])


@flow(agents=AgentCollection, envs=EnvCollection, params=FlowParams)
async def grants(task, *, agents, envs, params, ctx):
    chance = random.Random(22)
    accepted = 0
    for _ in range(300):
        rules = [Rule(chance.choice(PATHS), chance.choice(list(Access))) for _ in range(chance.randrange(4))]
        permission = Permission(chance.choice(list(PRESETS)), granular=rules)
        try:
            grant = grant_of(permission)
        except FlowDefinitionError:
            continue
        accepted += 1
        assert all(granted(grant, path) <= permission.access(path) for path in PATHS), (permission, grant)
        assert grant["user"] == "tools" or any(rule.path in ("/", "~", ".") for rule in rules), (permission, grant)
    for rules in [read_only("/srv")], [read_only("/srv/app/a")], [allow("/srv"), read_only(".")]:
        try:
            check_workdir(Permission(granular=rules), "/srv/app")
        except HarnessSandboxed:
            continue
        raise AssertionError(f"{rules} was let through")
    check_workdir(Permission(granular=[read_only("/srv"), allow(".")]), "/srv/app")
    return accepted > 100
