"""A server as a child process.

The SDK's transport leaves grandchildren behind when the server exits by itself, buffers a line
of any length, and cannot tell a request that never left from one that was lost. So we hold the
pipes ourselves.
"""

import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any, Self

import anyio
import mcp_types as types
from anyio.abc import Process
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.shared.message import SessionMessage

from sayso.agents.replies import MALFORMED, MAX_MESSAGE_BYTES, TOO_LARGE, TransitError

_GRACE_SECONDS = 2.0
_EDGE_BYTES = 128
# Servers put an answer's id first or last, so it can be found where the rest is unreadable.
_ANSWER_ID = re.compile(
    rb'^\{(?:"jsonrpc":"2\.0",)?"id":(\d{1,18})[,}]'
    rb'|,"id":(\d{1,18})(?:,"jsonrpc":"2\.0")?\}$'
)


@asynccontextmanager
async def stdio(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path,
    on_exit: Callable[[str], None],
    on_stderr: Callable[[bytearray], None],
) -> AsyncIterator[tuple[Any, Any]]:
    """Run the command in a process group of its own, which ends with this context."""
    program, *args = command
    if program in ("python", "python3"):
        program = sys.executable
    with ExitStack() as pipes:
        their_input, requests = _pipe(pipes)
        answers, their_output = _pipe(pipes)
        errors, their_errors = _pipe(pipes)
        for ours in (requests, answers, errors):
            os.set_blocking(ours.fileno(), False)
        deliver, inbox = anyio.create_memory_object_stream[SessionMessage]()
        pipes.enter_context(deliver)
        pipes.enter_context(inbox)
        with their_input, their_output, their_errors, anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [program, *args],
                stdin=their_input.fileno(),
                stdout=their_output.fileno(),
                stderr=their_errors.fileno(),
                cwd=cwd,
                env={"PATH": os.environ.get("PATH", os.defpath), **env},
                start_new_session=True,
            )

        async def read() -> None:
            with deliver:
                async for line in _lines(answers):
                    if message := _parse(line):
                        # Once nobody listens, keep reading, so that the server is free to exit.
                        with suppress(anyio.BrokenResourceError):
                            await deliver.send(message)
                with anyio.move_on_after(0.1):
                    await process.wait()
                on_exit(_fate(process))

        async def read_errors() -> None:
            async for line in _lines(errors):
                await anyio.to_thread.run_sync(on_stderr, line)
            drained.set()

        async def watch() -> None:
            await process.wait()
            on_exit(_fate(process))
            # What the server left behind may be holding its output open.
            await terminate_posix_process_tree(process, _GRACE_SECONDS)
            gone.set()

        gone, drained = anyio.Event(), anyio.Event()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(read_errors)
            tasks.start_soon(watch)
            try:
                yield inbox, _Outbox(requests)
            finally:
                with anyio.CancelScope(shield=True):
                    anyio.notify_closing(requests)
                    requests.close()
                    with anyio.move_on_after(_GRACE_SECONDS):
                        await process.wait()
                    if not gone.is_set():
                        await terminate_posix_process_tree(process, _GRACE_SECONDS)
                    with anyio.move_on_after(_GRACE_SECONDS):
                        await process.wait()
                        await drained.wait()  # Its last words may say why it failed.
                tasks.cancel_scope.cancel()


class _Outbox:
    """Writes in the caller's own task, so that a broken pipe fails the request that met it."""

    def __init__(self, pipe: FileIO) -> None:
        self._pipe = pipe
        self._turn = anyio.Lock(fast_acquire=True)
        self._torn = False

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        async with self._turn:
            # A line that was abandoned half way must not swallow this one.
            rest = memoryview(b"\n" + line if self._torn else line)
            try:
                while rest:
                    if written := self._pipe.write(rest):
                        rest = rest[written:]
                        self._torn = bool(rest)
                    else:
                        await anyio.wait_writable(self._pipe)
            except (OSError, ValueError) as error:
                if len(rest) >= len(line) and isinstance(item.message, types.JSONRPCRequest):
                    raise TransitError("unsent", "the server has closed its input") from error
                raise anyio.BrokenResourceError from error

    async def aclose(self) -> None:
        """The pipe belongs to `stdio`, which closes it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _pipe(stack: ExitStack) -> tuple[FileIO, FileIO]:
    read, write = os.pipe()
    return stack.enter_context(FileIO(read, "r")), stack.enter_context(FileIO(write, "w"))


def _fate(process: Process) -> str:
    if process.returncode is None:
        return "the server has closed its output"
    return f"the server exited with status {process.returncode}"


async def _lines(pipe: FileIO) -> AsyncIterator[bytearray]:
    """Each line of output. One that is over the limit stays so, but loses part of its middle."""
    line = bytearray()
    while True:
        await anyio.wait_readable(pipe)
        chunk = pipe.read(65536)
        if chunk == b"":
            if line:
                yield line
            return
        *ends, start = (chunk or b"").split(b"\n")
        for end in ends:
            yield line + end
            line.clear()
        line += start
        del line[MAX_MESSAGE_BYTES:-_EDGE_BYTES]


def _parse(line: bytearray) -> SessionMessage | None:
    """A message, an error in place of an unreadable answer, or nothing for stray output."""
    problem = TOO_LARGE
    if len(line) <= MAX_MESSAGE_BYTES:
        with suppress(ValueError):
            return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
        problem = MALFORMED
    edges = b"".join((line[:_EDGE_BYTES] + line[-_EDGE_BYTES:]).split())
    if not (found := _ANSWER_ID.search(edges)):
        return None
    error = types.ErrorData(code=types.PARSE_ERROR, message=problem)
    request = int(found[1] or found[2])
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request, error=error))
