"""The official Python SDK's client, as the scorecard runs it: the handshake, then one call of 300 ms, with a 10 s limit on each."""

import asyncio
import sys
from datetime import timedelta

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


async def main(server):
    if server.startswith("http"):
        transport = streamable_http_client(server)
    else:
        transport = stdio_client(StdioServerParameters(command=server))
    async with transport as (read, write, *_):
        async with ClientSession(read, write, read_timeout_seconds=timedelta(seconds=10)) as session:
            await session.initialize()
            result = await session.call_tool("sleep_ms", {"ms": 300})
            for content in result.content:
                print(content.text)


asyncio.run(main(sys.argv[1]))
