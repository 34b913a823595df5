"""Turns a permission into one of hmz's grants, which has a level for each area and paths that widen it."""

import os
from pathlib import PurePosixPath

from ._errors import FlowDefinitionError, HarnessSandboxed
from ._permission import Access, Permission, Rule, deny

_LEVELS = {Access.NONE: "none", Access.READ: "read", Access.WRITE: "all"}
_AREAS = ("/", "~", ".")
_KEY_STORES = ("~/.ssh", "~/.aws", "~/.gnupg", "~/.kube")  # The fence hides these unless a grant names them.


def grant_of(permission: Permission) -> dict[str, object]:
    """Return the arguments of hmz's grant. Outside the workdir, only a granular rule widens hmz's default."""
    rules = _deciding(permission.granular)
    levels = {area: permission.access(area) for area in _AREAS}
    named = {area for area in _AREAS for rule in rules if rule.reaches(area)}
    for area in {"/", "~"} - named:
        levels[area] = min(levels[area], Access.READ)
    if levels["."] is Access.NONE:
        levels["~"] = Access.NONE
    levels["/"] = min(levels["/"], levels["~"])

    granted = [Rule(area, level) for area, level in levels.items()]
    for rule in rules:
        if rule.path not in _AREAS and _widens(rule, granted):
            granted.append(rule)
    exceptions = granted[len(levels) :]
    return {
        "local": _LEVELS[levels["."]],
        "user": "tools" if "~" not in named and levels["~"] is Access.READ else _LEVELS[levels["~"]],
        "system": _LEVELS[levels["/"]],
        "online": "all" if permission.network else "none",
        "read": [rule.path for rule in exceptions if rule.access is Access.READ],
        "write": [rule.path for rule in exceptions if rule.access is Access.WRITE],
    }


def is_narrowed(permission: Permission) -> bool:
    """Report whether the permission asks to write the home, and its grant does not give that."""
    return permission.access("~") is Access.WRITE and grant_of(permission)["user"] != "all"


def check_workdir(permission: Permission, workdir: str | bytes) -> None:
    """Refuse a rule whose path turns out to overlap the workdir, in a way that the fence cannot enforce."""
    here = PurePosixPath(os.fsdecode(workdir))
    rules = _deciding(permission.granular)
    for i, rule in enumerate(rules):
        path = PurePosixPath(os.path.expanduser(rule.path))
        if rule.path in _AREAS or not (path.is_relative_to(here) or here.is_relative_to(path)):
            continue
        if here.is_relative_to(path) and any(later.path == "." for later in rules[i + 1 :]):
            if rule.access > permission.access("."):
                raise HarnessSandboxed(_unenforceable(Rule(".", permission.access(".")), repr(rule.path)))
        elif rule.access < permission.access("."):
            raise HarnessSandboxed(_unenforceable(rule, f"its workdir {here}"))


def _deciding(rules: tuple[Rule, ...]) -> list[Rule]:
    """Return the rules that no later one overrules."""
    return [rule for i, rule in enumerate(rules) if not any(later.reaches(rule.path) for later in rules[i + 1 :])]


def _widens(rule: Rule, granted: list[Rule]) -> bool:
    """Report whether the grant must name the rule's path, and refuse a rule that narrows what lies around it."""
    around = next(other for other in reversed(granted) if other.reaches(rule.path))
    if rule.access >= around.access:
        return rule.access > Access.NONE
    is_hidden = around.path == "~" and around.access is Access.READ and any(deny(store).reaches(rule.path) for store in _KEY_STORES)
    if not is_hidden:
        raise FlowDefinitionError(_unenforceable(rule, repr(around.path)))
    return False


def _unenforceable(rule: Rule, around: str) -> str:
    written = "deny" if rule.access is Access.NONE else "read_only"
    return (
        f"hmz cannot enforce {written}({rule.path!r}), because the role has more access to {around}, and a rule can only widen; "
        'start from Permission("read-only") and allow() what the agent needs, or leave the rule out'
    )
