"""The types of role that fix the CLI. Such a role may use all that its CLI can do, with no mixin."""

from collections.abc import Mapping
from types import MappingProxyType

from ._agent import Agent
from ._harness import HarnessKind


class ClaudeCodeAgent(Agent):
    """Only claude may fill the role."""

    _harness = HarnessKind.CLAUDE


class CodexAgent(Agent):
    """Only codex may fill the role."""

    _harness = HarnessKind.CODEX


class CursorAgent(Agent):
    """Only cursor-agent may fill the role."""

    _harness = HarnessKind.CURSOR_AGENT


class OpenCodeAgent(Agent):
    """Only opencode may fill the role."""

    _harness = HarnessKind.OPENCODE


class MiMoCodeAgent(Agent):
    """Only mimo may fill the role."""

    _harness = HarnessKind.MIMO


class MiniMaxCodeAgent(Agent):
    """Only mcode may fill the role."""

    _harness = HarnessKind.MCODE


class QwenCodeAgent(Agent):
    """Only qwen may fill the role."""

    _harness = HarnessKind.QWEN


class KimiCodeAgent(Agent):
    """Only kimi may fill the role."""

    _harness = HarnessKind.KIMI


class GrokBuildAgent(Agent):
    """Only grok may fill the role."""

    _harness = HarnessKind.GROK


class PiAgent(Agent):
    """Only pi may fill the role."""

    _harness = HarnessKind.PI


class OhMyPiAgent(Agent):
    """Only omp may fill the role."""

    _harness = HarnessKind.OMP


class AntigravityAgent(Agent):
    """Only agy may fill the role."""

    _harness = HarnessKind.AGY


class DeepSeekHarnessAgent(Agent):
    """Only dsh may fill the role."""

    _harness = HarnessKind.DSH


class LiteLLMAgent(Agent):
    """Only litellm may fill the role."""

    _harness = HarnessKind.LITELLM


class ZCodeAgent(Agent):
    """Only zcode may fill the role."""

    _harness = HarnessKind.ZCODE


HARNESS_AGENTS: Mapping[HarnessKind, type[Agent]] = MappingProxyType(
    {
        HarnessKind.CLAUDE: ClaudeCodeAgent,
        HarnessKind.CODEX: CodexAgent,
        HarnessKind.CURSOR_AGENT: CursorAgent,
        HarnessKind.OPENCODE: OpenCodeAgent,
        HarnessKind.MIMO: MiMoCodeAgent,
        HarnessKind.MCODE: MiniMaxCodeAgent,
        HarnessKind.QWEN: QwenCodeAgent,
        HarnessKind.KIMI: KimiCodeAgent,
        HarnessKind.GROK: GrokBuildAgent,
        HarnessKind.PI: PiAgent,
        HarnessKind.OMP: OhMyPiAgent,
        HarnessKind.AGY: AntigravityAgent,
        HarnessKind.DSH: DeepSeekHarnessAgent,
        HarnessKind.LITELLM: LiteLLMAgent,
        HarnessKind.ZCODE: ZCodeAgent,
        HarnessKind.ACP: Agent,
    }
)
