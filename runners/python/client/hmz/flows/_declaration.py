"""A Python flow as hmz declares it."""

import dis
import inspect
from typing import Any

from ._env import LocalEnv
from ._flow import PythonFlow
from ._grant import is_narrowed
from ._params import declare_params
from ._person import Outworlder
from ._roles import declare_agent, declare_env, resources_of


def declaration_of(flow: PythonFlow) -> dict[str, Any]:
    """Return the flow's declaration. It has no role for the person or for the workspace, which hmz gives to every flow."""
    agents = [declare_agent(role) for role in flow.agent_roles if not issubclass(role.type, Outworlder)]
    workspace: dict[str, int] = {}
    for role in flow.env_roles:
        if issubclass(role.type, LocalEnv):
            workspace |= {name: max(least, workspace.get(name, 0)) for name, least in resources_of(role.type).items()}
    return {
        "name": flow.name,
        "description": flow.description or "",
        "doc": inspect.getdoc(flow.fn) or "",
        "task": "required" if _reads_task(flow) else "optional",
        "hidden": flow.hidden,
        "endless": bool(agents),  # Authors count on a budget to end their loops, and nothing tells which flows have one.
        "keeps_state": flow.resumable,
        "agents": agents,
        "envs": [declare_env(role) for role in flow.env_roles if not issubclass(role.type, LocalEnv)],
        "params": declare_params(flow.expected_params),
        "workspace": workspace,
    }


def warnings_of(flow: PythonFlow) -> list[str]:
    """Say where a role gets less, or is checked less, than its type asks for."""
    warnings = [
        f'role {role.name} asks to write your home, and gets hmz\'s default; to give it more, name the paths with allow("~/PATH")'
        for role in flow.agent_roles
        if is_narrowed(role.type._permission)
    ]
    return warnings + [
        f"role {role.name}: hmz does not check _gpu_memory" for role in flow.env_roles if getattr(role.type, "_gpu_memory", 0)
    ]


def _reads_task(flow: PythonFlow) -> bool:
    code = inspect.unwrap(flow.fn).__code__
    task = code.co_varnames[0]
    return any(
        step.opname.startswith("LOAD_") and (step.argval == task or (isinstance(step.argval, tuple) and task in step.argval))
        for step in dis.get_instructions(code)
        if step.opname != "LOAD_CONST"
    )
