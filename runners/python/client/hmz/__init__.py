"""Where hmz keeps its files. Flows import `hmz.flows`, and programs that start runs import `hmz.sdk`."""

import os
from pathlib import Path

__all__ = ["home"]


def home() -> Path:
    """Return hmz's home, which may not exist: $HUMANIZE_HOME, or else ~/.hmz."""
    return Path(os.environ.get("HUMANIZE_HOME") or Path.home() / ".hmz").absolute()
