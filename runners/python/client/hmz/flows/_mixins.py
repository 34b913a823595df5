"""What a role's type may declare. Each mixin only marks the type, so they combine in any order."""

from typing import ClassVar


class GoalCommandAgentMixin:
    """The agent takes prompts that start with /goal."""


class LoopCommandAgentMixin:
    """The agent takes prompts that start with /loop. No CLI does so under hmz."""


class SteeringAgentMixin:
    """The agent has `steer`."""


class FakeToolAgentMixin:
    """The agent is offered the tools in `_tools`."""


class PermissionRequestHookAgentMixin:
    """The agent has `on_permission_request`."""


class SubagentStartHookAgentMixin:
    """The agent has `on_subagent_start`."""


class SubagentStopHookAgentMixin:
    """The agent has `on_subagent_stop`."""


class AskUserHookAgentMixin:
    """The agent has `on_ask_user`."""


class ShellEnvMixin:
    """The environment has `exec`, for a program and its arguments."""


class BashEnvMixin:
    """The environment has `exec`, also for a script."""


class FilesEnvMixin:
    """The environment has `read` and `write`."""


class GitWorktreeEnvMixin:
    """The environment has `derive_worktree`."""


class Rewindable:
    """An environment that can go back to a snapshot."""


class GitEnvMixin(Rewindable):
    """The environment has `snapshot`, `snapshots` and `rewind`."""


class TemporaryClonedDirEnvMixin:
    """The environment has `derive_temp_clone` and `destroy_temp_clone`."""


class ScratchDirEnvMixin:
    """The environment has `derive_scratch` and `destroy_scratch`."""


class CPUEnvMixin:
    """The machine has at least `_cpu_count` CPUs."""

    _cpu_count: ClassVar[int] = 1


class MemoryEnvMixin:
    """The machine has at least `_memory` bytes of memory."""

    _memory: ClassVar[int] = 0


class GPUEnvMixin:
    """The machine has at least `_gpu_count` GPUs. hmz does not check `_gpu_memory`."""

    _gpu_count: ClassVar[int] = 1
    _gpu_memory: ClassVar[int] = 0


class ImageEnvMixin:
    """A container is made from `_image`."""

    _image: ClassVar[str] = ""


AGENT_MIXINS: dict[type, str] = {
    GoalCommandAgentMixin: "goal",
    LoopCommandAgentMixin: "",
    SteeringAgentMixin: "steer",
    FakeToolAgentMixin: "mcp",
    PermissionRequestHookAgentMixin: "permission_request",
    SubagentStartHookAgentMixin: "subagent_start",
    SubagentStopHookAgentMixin: "subagent_stop",
    AskUserHookAgentMixin: "ask",
}
"""Each mixin of an agent, and the capability that the role's CLI needs for it."""

ENV_MIXINS: tuple[type, ...] = (
    ShellEnvMixin,
    BashEnvMixin,
    FilesEnvMixin,
    GitWorktreeEnvMixin,
    GitEnvMixin,
    TemporaryClonedDirEnvMixin,
    ScratchDirEnvMixin,
)
"""The mixins that give an environment methods."""
