"""MCP over the pipes of a server that runs inside the sandbox."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from fastmcp.client.transports import ClientTransport
from mcp import ClientSession
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from slack_listener.agent.sandbox.processes import Process

LINE_LIMIT_BYTES = 16_000_000


class PipeTransport(ClientTransport):
    def __init__(self, process: Process) -> None:
        self._process = process

    @asynccontextmanager
    async def connect_session(
        self, *, transport_options: Any = None, **options: Any
    ) -> AsyncGenerator[ClientSession]:
        received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        async with AsyncExitStack() as held:
            reader, writer = await self._open(held)
            for work in (_read(reader, received), _write(to_send, writer)):
                held.callback(asyncio.create_task(work).cancel)
            yield await held.enter_async_context(ClientSession(incoming, outgoing, **options))

    async def _open(self, held: AsyncExitStack) -> tuple[asyncio.StreamReader, Any]:
        """The event loop gets copies of the pipes, because the sandbox closes its own."""
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(LINE_LIMIT_BYTES)
        stdout = os.fdopen(os.dup(self._process.stdout.fileno()), "rb", 0)
        reading, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), stdout
        )
        held.callback(reading.close)
        stdin = os.fdopen(os.dup(self._process.stdin.fileno()), "wb", 0)
        writer, _ = await loop.connect_write_pipe(asyncio.Protocol, stdin)
        held.callback(writer.close)
        return reader, writer


async def _read(
    reader: asyncio.StreamReader, received: MemoryObjectSendStream[SessionMessage | Exception]
) -> None:
    with received, suppress(ValueError, anyio.BrokenResourceError):  # A line was past the limit.
        async for line in reader:
            with suppress(ValueError):  # Some servers print banners among their messages.
                await received.send(SessionMessage(jsonrpc_message_adapter.validate_json(line)))


async def _write(
    to_send: MemoryObjectReceiveStream[SessionMessage], writer: asyncio.WriteTransport
) -> None:
    with to_send:
        async for each in to_send:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            writer.write(f"{line}\n".encode())
