"""An environment: a folder in which a flow runs commands, and its agents work."""

import copy
import enum
import math
import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, Protocol, Self

from . import _mixins as mixins
from ._errors import ENV, CapabilityNotGranted, EnvCommandTimeout, Kinds, RewindError, ScratchError, TempCloneBusy, WorktreeError
from ._values import Remote, decode, text

if TYPE_CHECKING:
    from ._context import FlowContext

type _Path = str | os.PathLike[str]

_WORKTREE: Kinds = {"dropped": ENV["dropped"], "": WorktreeError}
_REWIND: Kinds = {"dropped": ENV["dropped"], "": RewindError}
_SCRATCH: Kinds = {"dropped": ENV["dropped"], "": ScratchError}
_CLONE: Kinds = {**ENV, "contended": TempCloneBusy}


class EnvBackendKind(enum.StrEnum):
    """The kind of machine that an environment is on."""

    LOCAL = "local"
    SSH = "ssh"
    DOCKER = "docker"
    SWARM = "swarm"
    APPLE_CONTAINER = "apple-container"
    SLURM = "slurm"


class SequenceNotStr[T](Protocol):
    """A list or a tuple. A string does not fit, since its `__contains__` takes only strings."""

    def __contains__(self, value: object, /) -> bool: ...
    def __iter__(self) -> Iterator[T]: ...
    def __len__(self) -> int: ...


class Env:
    """A folder that the user names with -e. Declare a role's type by inheriting this, and the mixins that the flow uses."""

    role: str
    available: bool = True

    _ctx: "FlowContext"
    _remote: Remote

    @classmethod
    def _filled(cls, role: str, ctx: "FlowContext", remote: Remote) -> Self:
        """Return hmz's environment as an instance of the role's type."""
        env = object.__new__(cls)
        env.role = role
        env._ctx = ctx
        env._remote = remote
        return env

    @classmethod
    def _has(cls, mixin: type) -> bool:
        return issubclass(cls, mixin) or (mixin is mixins.ShellEnvMixin and issubclass(cls, mixins.BashEnvMixin))

    @property
    def workdir(self) -> PurePosixPath:
        """The folder's whole path on its machine."""
        return PurePosixPath(os.fsdecode(self._remote.fields["workdir"]))

    @property
    def backend(self) -> EnvBackendKind:
        """The kind of machine."""
        return EnvBackendKind(self._remote.fields.get("backend") or "local")

    @property
    def provider(self) -> str:
        """The name of the machine or runtime, or "" for this one."""
        return str(self._remote.fields.get("provider", ""))

    def _require(self, mixin: type, what: str) -> None:
        if not self._has(mixin):
            raise CapabilityNotGranted(f"role {self.role} cannot use {what}; add {mixin.__name__} to its type")

    async def _ask(self, method: str, *args: object, kinds: Kinds = ENV, **kwargs: object) -> Any:
        return await self._ctx._scope.ask(self._remote, method, *args, kinds=kinds, **kwargs)

    def _at(self, remote: Remote) -> Self:
        derived = copy.copy(self)
        derived._remote = remote
        return derived

    async def derive_subdir(self, *, subdir: _Path) -> Self:
        """Return a folder inside this one, which is made if it is missing."""
        path = posixpath.normpath(subdir)
        if path.split("/")[0] in ("", ".."):
            raise ValueError(f"{os.fspath(subdir)!r} is not inside {self.workdir}; give a relative path")
        return self._at(await self._ask("subdir", path))

    async def exec(self, argv: str | SequenceNotStr[str], *, timeout: float = 0) -> tuple[int, str, str]:
        """Run a program, or a script under bash, and return its status, output and error output. A timeout of 0 is none."""
        if isinstance(argv, str):
            self._require(mixins.BashEnvMixin, "exec() of a script")
            argv = ["bash", "-c", argv]
        self._require(mixins.ShellEnvMixin, "exec()")
        try:
            ran = await self._ask("exec", [_name(word) for word in argv], timeout=timeout if timeout not in (0, math.inf) else None)
        except EnvCommandTimeout as error:
            output = decode((error._failure or {}).get("value")) or {}
            error.stdout = text(output.get("stdout", ""))
            error.stderr = text(output.get("stderr", ""))
            raise
        return ran["status"], text(ran["stdout"]), text(ran["stderr"])

    async def read(self, path: _Path) -> bytes:
        """Return a whole file."""
        self._require(mixins.FilesEnvMixin, "read()")
        content: str | bytes = await self._ask("read", _name(path), anywhere=True)
        return content.encode() if isinstance(content, str) else content

    async def write(self, path: _Path, data: bytes) -> None:
        """Replace a file, and make the folders above it."""
        self._require(mixins.FilesEnvMixin, "write()")
        await self._ask("write", _name(path), bytes(memoryview(data)), anywhere=True)

    async def derive_worktree(self, *, ref: str | None = None, dir: _Path | None = None) -> Self:
        """Return a detached git worktree of `ref`, by default of HEAD."""
        self._require(mixins.GitWorktreeEnvMixin, "derive_worktree()")
        return self._at(await self._ask("worktree", ref=ref, dir=None if dir is None else _name(dir), kinds=_WORKTREE))

    async def snapshot(self, name: str | None = None) -> str:
        """Keep the files as they are, and return the ref under which they are kept."""
        self._require(mixins.GitEnvMixin, "snapshot()")
        return text(await self._ask("snapshot", name=name, kinds=_REWIND))

    async def snapshots(self) -> Sequence[str]:
        """Return the refs of the snapshots, oldest first."""
        self._require(mixins.GitEnvMixin, "snapshots()")
        return [text(ref) for ref in await self._ask("snapshots", kinds=_REWIND)]

    async def rewind(self, ref: str) -> None:
        """Restore a snapshot, or check out any other commit."""
        self._require(mixins.GitEnvMixin, "rewind()")
        await self._ask("rewind", ref, kinds=_REWIND)

    async def derive_temp_clone(self, id: str) -> Self:
        """Return the copy of this folder that has that id, which is made if it is missing."""
        self._require(mixins.TemporaryClonedDirEnvMixin, "derive_temp_clone()")
        return self._at(await self._ask("clone", id=id, kinds=_CLONE))

    async def destroy_temp_clone(self, id: str) -> None:
        """Remove that copy, if there is one."""
        self._require(mixins.TemporaryClonedDirEnvMixin, "destroy_temp_clone()")
        await self._ask("remove_clone", id, kinds=_CLONE)

    async def derive_scratch(self, id: str) -> Self:
        """Return the scratch folder that has that id, which is made empty if it is missing."""
        self._require(mixins.ScratchDirEnvMixin, "derive_scratch()")
        return self._at(await self._ask("scratch", id=id, kinds=_SCRATCH))

    async def destroy_scratch(self, id: str) -> None:
        """Remove that scratch folder, if there is one."""
        self._require(mixins.ScratchDirEnvMixin, "destroy_scratch()")
        await self._ask("remove_scratch", id, kinds=_SCRATCH)


class LocalEnv(Env):
    """The folder that the run started in. The user does not fill such a role."""


def remote_of(env: Env | None) -> Remote | None:
    """Return hmz's side of an environment that a flow has passed."""
    if env is not None and not isinstance(env, Env):
        raise TypeError(f"env is {type(env).__name__}; pass one of the flow's envs, or one derived from them")
    return None if env is None else env._remote


def _name(path: _Path) -> str | bytes:
    """Return a path or an argument for the wire, with the bytes that the system would see."""
    name = os.fspath(path)
    return name if name.isascii() else os.fsencode(name)
