"""Prints whether this Python can run flows. Every Python since 2.7 must be able to parse it."""

import sys

# The current folder is the workspace, whose files must not stand in for a library's.
sys.path[:] = [entry for entry in sys.path if entry]


def verdict():
    version = sys.version_info[:2]
    if version < (3, 12):
        return "old " + ".".join(map(str, version))

    # To import pydantic would take ten times as long as to look at its files.
    import os
    from importlib.util import find_spec

    spec = find_spec("pydantic")
    if spec is None or spec.origin is None:
        return "pydantic no pydantic"
    if not os.path.exists(os.path.join(os.path.dirname(spec.origin), "type_adapter.py")):
        return "pydantic pydantic 1"
    return "fits " + sys.executable


print("\n" + verdict())
