"""The names of the CLIs."""

import enum


class HarnessKind(enum.StrEnum):
    """A CLI. Every one that has no name of its own here counts as ACP."""

    CLAUDE = "claude"
    CODEX = "codex"
    CURSOR_AGENT = "cursor-agent"
    OPENCODE = "opencode"
    MIMO = "mimo"
    MCODE = "mcode"
    QWEN = "qwen"
    KIMI = "kimi"
    GROK = "grok"
    PI = "pi"
    OMP = "omp"
    AGY = "agy"
    DSH = "dsh"
    LITELLM = "litellm"
    ZCODE = "zcode"
    ACP = "acp"


def harness_of(cli: str) -> HarnessKind:
    """Return the kind of the CLI that hmz calls so."""
    return HarnessKind(cli) if cli in HarnessKind else HarnessKind.ACP
