"""What a flow shows a person beside a question. hmz draws each block as Markdown."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

MAX_IMAGE = 4 << 20
MAX_CONTEXT = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Block:
    """One piece of a question's context."""

    title: str = ""

    def as_json(self) -> dict[str, Any]:
        """Return the block as a JSON object, whose `kind` names its type."""
        kind = next((base.__name__.lower() for base in type(self).__mro__ if Block in base.__bases__), "block")
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "title"}
        return {"kind": kind, **({"title": self.title} if self.title else {}), **values}

    def _markdown(self) -> str:
        return _fenced(_pretty(self.as_json()), "json")


@dataclass(frozen=True, kw_only=True)
class Markdown(Block):
    """Formatted text."""

    text: str

    def _markdown(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Code(Block):
    """Source code."""

    text: str
    language: str = ""

    def _markdown(self) -> str:
        return _fenced(self.text, self.language)


@dataclass(frozen=True, kw_only=True)
class Diff(Block):
    """A unified diff."""

    patch: str

    def _markdown(self) -> str:
        return _fenced(self.patch, "diff")


@dataclass(frozen=True, kw_only=True)
class Table(Block):
    """Rows, each with one cell for each column."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __post_init__(self) -> None:
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(self.columns):
                raise ValueError(f"row {number} of the table has {len(row)} cells, but there are {len(self.columns)} columns")

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "columns": list(self.columns), "rows": [list(row) for row in self.rows]}

    def _markdown(self) -> str:
        return "\n".join(_row(cells) for cells in (self.columns, ["---"] * len(self.columns), *self.rows))


@dataclass(frozen=True, kw_only=True)
class Image(Block):
    """A picture. The person sees only its description."""

    data: bytes
    mime: str
    alt: str = ""

    def __post_init__(self) -> None:
        if not self.mime.startswith("image/"):
            raise ValueError(f"an image's mime must start with image/, as image/png does; got {self.mime!r}")
        if len(self.data) > MAX_IMAGE:
            raise ValueError(f"an image may have 4 MiB, and this one has {len(self.data)} bytes; scale it down")

    def as_json(self) -> dict[str, Any]:
        return {**super().as_json(), "data": base64.b64encode(self.data).decode()}

    def _markdown(self) -> str:
        return f"(An image that is not drawn: {self.alt or 'no description'}; {self.mime}, {len(self.data)} bytes.)"


@dataclass(frozen=True, kw_only=True)
class Json(Block):
    """Any JSON value."""

    value: Any

    def _markdown(self) -> str:
        return _fenced(_pretty(self.value), "json")


@dataclass(frozen=True, kw_only=True)
class Chart(Block):
    """A Vega-Lite chart. The person sees its specification, which holds its data."""

    spec: Any

    def _markdown(self) -> str:
        return _fenced(_pretty(self.spec), "json")


def checked(context: Iterable[Block]) -> tuple[Block, ...]:
    """Return the blocks of one call, or raise if they are not blocks or are too large."""
    blocks = tuple(context)
    if isinstance(context, str) or not all(isinstance(block, Block) for block in blocks):
        raise TypeError("context must be a sequence of blocks, such as [Markdown(text=...)]")
    size = len(json.dumps([block.as_json() for block in blocks], ensure_ascii=False, default=str).encode(errors="replace"))
    if size > MAX_CONTEXT:
        raise ValueError(f"the context of one call may have 16 MiB, and this one has {size} bytes; show less")
    return blocks


def as_markdown(blocks: Iterable[Block]) -> str:
    """Draw blocks one under another, each below its title."""
    return "\n\n".join((f"### {_one_line(block.title)}\n\n" if block.title else "") + block._markdown() for block in blocks)


def _fenced(text: str, language: str) -> str:
    """Put text in a code block, with a fence longer than any inside it."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{re.sub(r'[`\s]', '', language)}\n{text.removesuffix('\n')}\n{fence}"


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(_one_line(str(cell)).replace("\\", "\\\\").replace("|", "\\|") for cell in cells) + " |"


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)
