"""The runner's commands: `describe FILE` and `run`."""

import asyncio
import json
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pydantic

from ._declaration import declaration_of, warnings_of
from ._errors import FlowDefinitionError
from ._link import Link, to_failure
from ._module import flow_in, flows_in, siblings_of
from ._output import take_streams
from ._params import bind_params
from ._start import start
from ._values import Remote, plain, text
from ._vet import vet
from ._wire import Wire

_EXIT_SECONDS = 2  # How long a flow's threads and exit handlers may delay the end.


def main(argv: Sequence[str]) -> int:
    """Run one command, and return the exit status."""
    match argv:
        case ["describe", path]:
            _, outgoing = take_streams()
            with outgoing:
                outgoing.write(json.dumps(_describe(path)).encode() + b"\n")
        case ["run"]:
            _serve(*take_streams())
        case _:
            print("usage: hmz-runner-python describe FILE | run", file=sys.stderr)
            return 2
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    return 0


def _describe(path: str) -> dict[str, Any]:
    try:
        flows = flows_in(path).values()
        if not flows:
            raise FlowDefinitionError(f"{path} declares no flow; put @flow(agents=..., envs=..., params=...) on an async function")
        siblings = siblings_of(Path(path))
        for sibling in siblings:
            if sibling.suffix == ".py":
                vet(sibling)
        return {
            "flows": [declaration_of(flow) for flow in flows],
            "warnings": sorted({warning for flow in flows for warning in warnings_of(flow)}),
            "files": [sys.executable, pydantic.__file__, *map(str, siblings)],
        }
    except BaseException as error:  # The top level may raise anything, even SystemExit.
        failure = to_failure(error) | {"kind": "script"}
        if isinstance(error, FlowDefinitionError):
            failure["message"] = str(error)
        return {"error": failure}


async def _run(remote: Remote, *, path: str, name: str) -> object:
    flow = flow_in(path, name)
    params = bind_params(flow.expected_params, remote.fields["params"])
    return plain(await start(flow, remote, text(remote.fields.get("task", "")), params, None, {}))


def _serve(incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answer hmz until it hangs up, which it does only after the hooks of the closing sessions."""
    signal.signal(signal.SIGINT, lambda *_: None)  # hmz hears of Ctrl-C too, and says when to stop.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    wire = Wire(incoming, outgoing)
    link = Link(wire, loop, _run)

    def deliver(message: dict[str, Any]) -> None:
        loop.call_soon_threadsafe(link.receive, message)

    def read() -> None:
        try:
            wire.read(deliver)
        finally:
            if not link.returned:  # hmz has died, and nothing may go on without it.
                os._exit(1)
            loop.call_soon_threadsafe(loop.stop)

    threading.Thread(target=read, daemon=True).start()
    loop.run_forever()
