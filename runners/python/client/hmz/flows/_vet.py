"""Refuses, from its source, a flow that could only fail later."""

import ast
import codecs
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from ._errors import FlowDefinitionError

FIRST_GENERATION = (
    "this is a first-generation flow, which hmz does not run; declare it with @flow(agents=..., envs=..., params=...) "
    "on async def NAME(task, *, agents, envs, params, ctx), as docs/reference/python.md shows"
)


def vet(path: Path) -> None:
    """Refuse a file that has a first-generation flow, or that imports a module of hmz which does not exist here."""
    source = path.read_bytes()
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise FlowDefinitionError(f"{path} is in UTF-16, which Python cannot read; save it as UTF-8")
    tree = compile(source, path, "exec", ast.PyCF_ONLY_AST)  # ast.parse would show in a traceback.
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _is_first_generation(node):
            raise FlowDefinitionError(f"{path}:{node.lineno}: {FIRST_GENERATION}")
    for line, module in _imports(tree):
        if module.startswith("hmz.") and not _exists(module):
            raise FlowDefinitionError(f"{path}:{line}: {internals(module)}")


def internals(module: str) -> str:
    """Say that a name of the Python humanize cannot be imported."""
    return f"{module} is internal to the Python humanize, and hmz does not have it; use only hmz.flows and hmz.sdk"


def _is_first_generation(fn: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    is_declared = any(ast.unparse(getattr(mark, "func", mark)).split(".")[-1] == "flow" for mark in fn.decorator_list)
    return is_declared and [argument.arg for argument in fn.args.args[:2]] == ["agents", "task"]


def _imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the modules that are imported anywhere, but for those that the file can do without."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((child.lineno, alias.name) for alias in child.names)
        elif isinstance(child, ast.ImportFrom) and child.module and not child.level:
            yield child.lineno, child.module
        elif not isinstance(child, ast.expr) and not _is_guard(child):
            yield from _imports(child)


def _is_guard(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return ast.unparse(node.test).endswith("TYPE_CHECKING")
    caught = [ast.unparse(handler.type) for handler in getattr(node, "handlers", ()) if handler.type]
    return any("ImportError" in names or "ModuleNotFoundError" in names for names in caught)


def _exists(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:
        return False
