"""A server on the official MCP SDK. With the argument "handshake" it knows only the older era."""

import asyncio
import base64
import os
import sys

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server

app = MCPServer("sdk", instructions="Prefer add to mental arithmetic.")
cancelled = asyncio.Event()


@app.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@app.tool(name="where.am.i")
def whereabouts(context: Context) -> str:
    return f"{context.request_context.protocol_version} in {os.getcwd()}"


@app.tool()
def picture(data: str) -> Image:
    return Image(data=base64.b64decode(data), format="png")


@app.tool()
def refuse() -> str:
    raise ToolError("the drawer is locked")


@app.tool()
async def linger() -> str:
    try:
        await asyncio.Event().wait()
    finally:
        cancelled.set()
    return "never"


@app.tool()
async def await_cancel() -> str:
    await cancelled.wait()
    return "it was cancelled"


async def serve_handshake_only() -> None:
    server = app._lowlevel_server
    async with stdio_server() as (reading, writing), server.lifespan(server) as state:
        await serve_loop(server, reading, writing, lifespan_state=state)


if __name__ == "__main__":
    asyncio.run(serve_handshake_only() if "handshake" in sys.argv else app.run_stdio_async())
