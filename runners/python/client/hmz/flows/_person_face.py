"""A flow's own page for its questions. hmz shows no such page, so the person gets the plain question."""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, overload

if TYPE_CHECKING:
    from pydantic import BaseModel

FACE_GUIDE = """\
Write one HTML file that puts a question to a person. Keep its styles and scripts inline: it can load nothing.
The page finds an object `hmz` on `window`:
- `hmz.on("ask", ({prompt, context, schema, errors}) => ...)` is called for each question. `context` lists blocks, each with a `kind`.
- `hmz.on("show", (context) => ...)` is called with blocks that need no answer.
- `await hmz.submit(value)` sends an object that fits `schema`, or a string if that is null. It gives `{ok, errors}`.
Put the question's text into the page with `textContent`, and never as HTML.
Reply with the file in one fenced `html` block, and give it a `<title>`.
"""


class _Maker(Protocol):
    def __call__(self, text: str, *, title: str = "") -> Face: ...


class _Html:
    """`Face.html` makes a face, and `face.html` is its text."""

    @overload
    def __get__(self, face: None, owner: type[Face]) -> _Maker: ...
    @overload
    def __get__(self, face: Face, owner: type[Face]) -> str: ...
    def __get__(self, face: Face | None, owner: type[Face]) -> _Maker | str:
        if face is not None:
            return face._text

        def make(text: str, *, title: str = "") -> Face:
            return owner(text, title)

        return make


class Face:
    """An HTML page and its title. It cannot be changed."""

    _text: str
    title: str
    html = _Html()

    def __init__(self, html: str, title: str = "") -> None:
        vars(self).update(_text=html, title=title)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Face) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._text, self.title))

    @property
    def hash(self) -> str:
        """The SHA-256 of the page."""
        return hashlib.sha256(self._text.encode()).hexdigest()

    @classmethod
    def file(cls, path: str | os.PathLike[str], *, title: str = "") -> Face:
        """Read a page now. A relative path starts at the folder of the calling module."""
        caller = Path(sys._getframe(1).f_globals.get("__file__", ""))
        return cls((caller.parent / path).read_text(encoding="utf-8"), title)

    @classmethod
    async def design(cls, agent: Any, *, session: Any, about: str, output_schema: type[BaseModel] | None = None, env: Any = None) -> Face:
        """Have an agent write a page, in one turn."""
        schema = json.dumps(output_schema.model_json_schema() if output_schema else None)
        answer: str = await agent.run(f"{FACE_GUIDE}\nThe page is for: {about}\n\nIts `schema` is: {schema}", session=session, env=env)
        fenced = re.search(r"^(`{3,})html[ \t]*\n(.*?)\n\1", answer, re.DOTALL | re.MULTILINE | re.IGNORECASE)
        page = (fenced[2] if fenced else answer).strip()
        if not page.startswith("<"):
            raise ValueError(f"the agent's answer has no HTML page in it: {answer[:200]!r}")
        title = re.search(r"<title>([^<]*)</title>", page, re.IGNORECASE)
        return cls(page, title[1].strip() if title else "")
