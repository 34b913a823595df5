"""Imports the file of a flow, once."""

import importlib.util
import re
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType

from ._errors import FlowDefinitionError, FlowLoadConflict, FlowNotFound
from ._flow import PythonFlow, importing
from ._vet import internals, vet

_lock = threading.RLock()
_modules: dict[Path, ModuleType] = {}


def flow_in(path: str, name: str) -> PythonFlow:
    """Return one flow of a file."""
    flows = flows_in(path)
    if name not in flows:
        raise FlowNotFound(f"{path} has no flow {name!r}; it has {', '.join(flows) or 'none'}")
    return flows[name]


def flows_in(path: str) -> dict[str, PythonFlow]:
    """Return the flows of a file by name."""
    file = Path(path)
    with _lock:
        module = _modules.get(file) or _import(file)
    flows: dict[str, PythonFlow] = {}
    for value in vars(module).values():
        if type(value) is PythonFlow and flows.setdefault(value.name, value) is not value:
            raise FlowDefinitionError(f"{path} declares {value.name!r} twice; give each flow its own name=")
    return flows


def siblings_of(file: Path) -> list[Path]:
    """Return the files that have been imported from the flow's folder."""
    files = (_file_of(module) for module in list(sys.modules.values()))
    return sorted({other for other in files if other != file and other.is_relative_to(file.parent) and not _is_installed(other)})


def _import(file: Path) -> ModuleType:
    vet(file)
    is_folder = file.name == "__init__.py"
    if is_folder:
        _check_conflicts(file.parent)
    # The neighbours of a single file are other flows, whose names must not hide the standard library.
    sys.path.insert(0 if is_folder else len(sys.path), str(file.parent))
    name = re.sub(r"\W", "_", f"hmz_flow_{len(_modules)}_{file.parent.name if is_folder else file.stem}")
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise FlowDefinitionError(f"{file} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    importing.append(str(file))
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(file.parent)]
        where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else file
        raise FlowDefinitionError(f"{where}: {_explain(error)}") from None
    finally:
        importing.pop()
    _modules[file] = module
    return module


def _check_conflicts(folder: Path) -> None:
    """Refuse a folder whose module would be mistaken for one that another flow has imported."""
    others = [file.parent for file in _modules if file.parent != folder]
    for entry in folder.iterdir():
        taken = _file_of(sys.modules.get(entry.name.removesuffix(".py")))
        is_module = entry.suffix == ".py" or (entry / "__init__.py").exists()
        if is_module and not taken.is_relative_to(folder) and not _is_installed(taken) and any(map(taken.is_relative_to, others)):
            raise FlowLoadConflict(f"{entry} has the name of {taken}, which is loaded already; rename one of them")


def _explain(error: ImportError) -> str:
    module = error.name or ""
    if module.split(".")[0] == "hmz":
        name = getattr(error, "name_from", None)
        if module == "hmz.flows":
            return f"hmz.flows has no {name}; docs/reference/python.md lists what it has, and what has changed"
        return internals(f"{module}.{name}" if name else module)
    if isinstance(error, ModuleNotFoundError):
        return f"the flow imports {module}, which {sys.executable} does not have; install it for that Python"
    return f"ImportError: {error}"


def _file_of(module: object) -> Path:
    return Path(getattr(module, "__dict__", {}).get("__file__") or "")


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts or file.is_relative_to(Path(importlib.__file__).parents[1])
