"""What a flow says that an agent may touch."""

import enum
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from types import MappingProxyType


class Access(enum.IntEnum):
    """How much a rule allows."""

    NONE = 0
    READ = 1
    WRITE = 2


class PermissionKind(enum.StrEnum):
    """How much of an area the earlier form of `Permission` allows."""

    NONE = "none"
    READ = "read"
    ALL = "all"


@dataclass(frozen=True)
class Rule:
    """The access to a path and all below it. The path starts with /, ~ or a dot."""

    path: str
    access: Access

    def __post_init__(self) -> None:
        path = os.fspath(self.path)
        parts = path.split("/")
        if not path or parts[0] not in ("", "~", ".") or ".." in parts or any(sign in path for sign in "*?[\0"):
            raise ValueError(f"{path!r} cannot be a rule's path; start it with /, ~/ or ./, and use no pattern or ..")
        clean = "/".join([parts[0], *(part for part in parts[1:] if part not in ("", "."))])
        object.__setattr__(self, "path", clean or "/")

    def reaches(self, path: str) -> bool:
        """Report whether the rule is about that path. The workdir counts as lying under / alone."""
        return self.path == "/" or _located(path).is_relative_to(_located(self.path))


def _located(path: str) -> PurePosixPath:
    if path.startswith(("/", "~")):
        return PurePosixPath(os.path.expanduser(path))
    return PurePosixPath("workdir", path)


def allow(path: str) -> Rule:
    """Let the agent read and write the path."""
    return Rule(path, Access.WRITE)


def read_only(path: str) -> Rule:
    """Let the agent read the path, and not write it."""
    return Rule(path, Access.READ)


def deny(path: str) -> Rule:
    """Hide the path from the agent."""
    return Rule(path, Access.NONE)


PRESETS: Mapping[str, tuple[Rule, ...]] = MappingProxyType(
    {
        "read-only": (read_only("/"),),
        "workspace-write": (read_only("/"), allow(".")),
        "danger-full-access": (allow("/"),),
    }
)

_ACCESS = {PermissionKind.NONE: Access.NONE, PermissionKind.READ: Access.READ, PermissionKind.ALL: Access.WRITE}


@dataclass(frozen=True)
class Permission:
    """A preset, the network, and rules of which the last that matches decides.

    `local`, `user`, `system` and `online` are the earlier form. Each one that is set overrules the preset or `network`.
    """

    preset: str = "workspace-write"
    network: bool = True
    granular: tuple[Rule, ...] = ()
    local: PermissionKind | None = None
    user: PermissionKind | None = None
    system: PermissionKind | None = None
    online: PermissionKind | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise ValueError(f"there is no preset {self.preset!r}; use one of {', '.join(PRESETS)}, or name local=, user= and system=")
        object.__setattr__(self, "granular", tuple(self.granular))
        if not all(isinstance(rule, Rule) for rule in self.granular):
            raise TypeError("granular takes what allow(), read_only() and deny() return")
        if self.online == PermissionKind.READ:
            raise ValueError("online is PermissionKind.NONE or PermissionKind.ALL")
        if self.online is not None:
            object.__setattr__(self, "network", PermissionKind(self.online) is PermissionKind.ALL)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The preset's rules, and then the granular ones."""
        if self.local is None and self.user is None and self.system is None:
            return PRESETS[self.preset] + self.granular
        local = _ACCESS[self.local or PermissionKind.ALL]
        user = _ACCESS[self.user] if self.user else min(local, Access.READ)
        system = _ACCESS[self.system] if self.system else min(user, Access.READ)
        return (Rule("/", system), Rule("~", user), Rule(".", local), *self.granular)

    def access(self, path: str) -> Access:
        """Return what the rules allow at a path."""
        return next(rule.access for rule in reversed(self.rules) if rule.reaches(os.fspath(path)))

    def covers(self, other: "Permission") -> bool:
        """Report whether this allows all that the other does."""
        paths = [rule.path for rule in self.rules + other.rules]
        return self.network >= other.network and all(self.access(path) >= other.access(path) for path in paths)
