"""Where hmz keeps its files. Flows import `hmz.flows`, and programs that start runs import `hmz.sdk`."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

__all__ = ["here", "home", "machine", "working_in"]

_workspace: ContextVar[Path | None] = ContextVar("workspace", default=None)


def home() -> Path:
    """Return hmz's home, which may not exist: $HUMANIZE_HOME, or else ~/.hmz."""
    return Path(os.environ.get("HUMANIZE_HOME") or Path.home() / ".hmz").absolute()


def here() -> Path:
    """Return the workspace's .hmz folder, which may not exist."""
    return (_workspace.get() or Path.cwd()) / ".hmz"


def machine() -> Path:
    """Return this user's private temporary folder, and make it if need be."""
    folder = Path(tempfile.gettempdir(), f"humanize-{os.geteuid()}")
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise PermissionError(f"{folder} is not a folder that only you can write; remove it, or set TMPDIR to another folder")
    return folder


@contextmanager
def working_in(workspace: str | os.PathLike[str]) -> Iterator[None]:
    """Make `here` answer for another workspace, in this thread or task."""
    token = _workspace.set(Path(workspace).absolute())
    try:
        yield
    finally:
        _workspace.reset(token)
