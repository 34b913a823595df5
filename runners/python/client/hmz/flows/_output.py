"""Keeps what a flow and its children print off the wire, and passes it on line by line."""

import contextlib
import faulthandler
import io
import os
import select
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO

_CHUNK = 1 << 16  # What a pipe holds, and the longest line.


def take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Return standard input and output, which no other code or child process can reach from now on."""
    incoming = os.fdopen(os.dup(0), "rb")
    outgoing = os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    return incoming, outgoing


class Output:
    """A pipe in the place of standard output and standard error."""

    def __init__(self, show: Callable[[str], bool]) -> None:
        """`show` gets each line. If it returns false, the line goes to the real standard error."""
        self._show = show
        self._stderr = os.dup(2)
        self._lock = threading.Lock()
        self._unended = b""
        self._pipe, writer = os.pipe()  # The writer stays open, so that the pipe never ends.
        os.set_blocking(self._pipe, False)
        os.dup2(writer, 1)
        os.dup2(writer, 2)
        faulthandler.enable(self._stderr)  # A crash would take the pipe's content with it.
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
        threading.Thread(target=self._watch, daemon=True).start()

    def drain(self) -> None:
        """Show the whole lines that have been written so far."""
        with self._lock:
            try:
                written = os.read(self._pipe, _CHUNK)
            except BlockingIOError:
                return
            *lines, self._unended = (self._unended + written).split(b"\n")
            if len(self._unended) >= _CHUNK:
                lines.append(self._unended)
                self._unended = b""
            for line in lines:
                self._pass_on(line)

    def flush(self) -> None:
        """Show all that has been written so far, even if its line has no end."""
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        self.drain()
        with self._lock:
            if self._unended:
                self._pass_on(self._unended)
            self._unended = b""

    def _pass_on(self, line: bytes) -> None:
        if not self._show(line.decode(errors="replace").removesuffix("\r")):
            os.write(self._stderr, line + b"\n")

    def _watch(self) -> None:
        while select.select([self._pipe], [], []):
            self.drain()
