"""A server on the official Python SDK with the one tool that the scorecard's clients call."""

import asyncio

from mcp.server.fastmcp import FastMCP

server = FastMCP("scorecard", log_level="WARNING")


@server.tool()
async def sleep_ms(ms: int) -> str:
    await asyncio.sleep(ms / 1000)
    return f"slept {ms} ms"


server.run()
