"""Makes an editable install of a project import hmz's copy of that project.

Python imports this module as it starts, after it has read its .pth files.
"""

import importlib
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def relocate_imports() -> None:
    with open(os.path.join(HERE, "folders"), "rb") as file:
        original, copy = os.fsdecode(file.read()).split("\0")

    def moved(path: str) -> str:
        in_original = (path + "/").startswith(original + "/")
        in_copy = (path + "/").startswith(copy + "/")
        return copy + path[len(original) :] if in_original and not in_copy else path

    sys.path[:] = [moved(path) for path in sys.path]

    # For a flat layout, setuptools installs a finder with a table of packages.
    for name, finder in list(sys.modules.items()):
        if not name.startswith("__editable__"):
            continue
        packages = getattr(finder, "MAPPING", {})
        for package, path in packages.items():
            packages[package] = moved(path)
        for paths in getattr(finder, "NAMESPACES", {}).values():
            paths[:] = [moved(path) for path in paths]


def import_shadowed_module() -> None:
    """Runs the sitecustomize that Python would have found without this one."""
    sys.path[:] = [path for path in sys.path if path != HERE]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        sys.modules[__name__] = own
        if error.name != __name__:
            raise


relocate_imports()
import_shadowed_module()
