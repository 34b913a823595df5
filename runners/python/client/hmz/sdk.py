"""Starts runs of hmz from a Python program, and reads their events. It needs only the standard library."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any, Self

__all__ = ["Event", "Hmz", "Refused", "Run", "RunError"]

type Event = dict[str, Any]
"""One object of `hmz exec --json`."""

_REFUSED = 2


class RunError(RuntimeError):
    """A run failed or was stopped. `status` is the exit code of hmz, and `ended` its closing event, or {} if it was killed."""

    def __init__(self, status: int, ended: Event) -> None:
        super().__init__(ended.get("reason") or f"hmz ended with status {status}; see what it wrote to stderr")
        self.status = status
        self.ended = ended


class Refused(RunError):
    """hmz refused to start a run. No agent was started."""


class Hmz:
    """The hmz on PATH, or the one that `program` names, at work in one workspace."""

    def __init__(self, workspace: str | os.PathLike[str] = ".", *, program: str | os.PathLike[str] = "hmz") -> None:
        self.workspace = Path(workspace).absolute()
        self._program = os.fspath(program)

    def run(
        self,
        flow: str | None = None,
        task: str | None = None,
        *,
        agents: str | Mapping[str, str] | None = None,
        envs: Mapping[str, str] | None = None,
        params: object = None,
        budget: object = None,
        resume: bool | str = False,
        options: Sequence[str] = (),
    ) -> Run:
        """Return a run that has not started. `params` and `budget` are mappings or pydantic models."""
        program = shutil.which(self._program)
        if program is None:
            raise FileNotFoundError(f"cannot find the program {self._program}; put hmz on PATH, or give Hmz(program=...)")
        argv = [os.path.abspath(program), "exec", "--json"]
        if flow is not None:
            argv.append(f"--flow={flow}")
        if resume:
            argv.append("--resume" if resume is True else f"--resume={resume}")
        argv += [f"--agents={agents}"] if isinstance(agents, str) else _items("agents", agents)
        argv += _items("envs", envs) + _items("params", params) + _items("budget", budget)
        return Run([*argv, *options], task, self.workspace)


class Run:
    """One `hmz exec`. Iterate over it for its events, or call `run` for its value. Either starts it."""

    def __init__(self, argv: Sequence[str], task: str | None, workspace: Path) -> None:
        self.epic: str | None = None
        """The epic's name, from the first event on."""
        self.ended: Event = {}
        """The closing event, once the run is over."""
        self._argv = argv
        self._task = task
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._starting = threading.Lock()
        self._stopped = False

    def __iter__(self) -> Iterator[Event]:
        """Yield the events that have not been read. The run waits while nobody reads them."""
        process = self._started()
        assert process.stdout is not None
        if process.stdout.closed:
            return
        # A killed hmz may leave half a line.
        while (line := process.stdout.readline()).endswith(b"\n"):
            event: Event = json.loads(line)
            self.epic = event.get("epic") or self.epic
            if event["kind"] == "ended":
                self.ended = event
            yield event
        process.stdout.close()
        process.wait()
        self._collect()

    def run(self) -> Any:
        """Wait for the end, and return the flow's value. Raise RunError unless hmz exits with 0."""
        with self:
            for _ in self:
                pass
        status = self._started().wait()
        if status != 0:
            raise (Refused if status == _REFUSED else RunError)(status, self.ended)
        return self.ended.get("value")

    def stop(self) -> None:
        """Ask the run to stop in good order, so that it can be resumed. Any thread may call this, and it does not wait."""
        with self._starting:
            self._stopped = True
            if self._process is not None:
                self._process.terminate()

    def __enter__(self) -> Self:
        self._started()
        return self

    def __exit__(self, *exception: object) -> None:
        """Stop the run if it is still going, and wait for its end."""
        self.stop()
        for _ in self:
            pass

    def _started(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._process is None:
                if self._stopped:
                    raise RuntimeError("this run was stopped before it started")
                self._process = self._start()
            return self._process

    def _start(self) -> subprocess.Popen[bytes]:
        self._folder = tempfile.TemporaryDirectory(prefix="hmz-sdk-")
        argv = [*self._argv, f"--result={self._folder.name}/result"]
        # A file keeps the task out of the list of processes, and holds one of any length.
        if self._task is not None:
            Path(self._folder.name, "task").write_text(self._task, encoding="utf-8")
            argv.append(f"--task-file={self._folder.name}/task")
        return subprocess.Popen(argv, cwd=self._workspace, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)

    def _collect(self) -> None:
        """Take the closing event from the result file, where nothing in the flow's value is masked."""
        assert self._folder is not None
        with self._folder as folder:
            result = Path(folder, "result")
            if result.exists() and (text := result.read_bytes()):
                self.ended = json.loads(text)


def _items(option: str, values: Any) -> list[str]:
    if hasattr(values, "model_dump"):
        values = values.model_dump(exclude_unset=True, by_alias=True)
    return [f"--{option}={key}={_written(key, value)}" for key, value in (values or {}).items() if value is not None]


def _written(key: str, value: object) -> str:
    """Write a value so that the command line reads it back."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, float):
        # hmz refuses 2.125, whose point might mark thousands.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value)).removesuffix(".0")
    if not isinstance(value, str):
        # JSON has an equals sign only inside a string.
        return json.dumps(value, default=str).replace("=", "\\u003d")
    if re.search(r",(budget\.)?[A-Za-z_][\w-]*=", value, re.ASCII):
        raise ValueError(f"hmz would read the value of {key} as two items, since it has a comma before NAME=; put a space after the comma")
    return value
