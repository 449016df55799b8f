"""Calls every tool of `git abcd mcp` in a clone where somebody else holds src/a.rs."""

import asyncio
import os
from typing import Any

from jsonschema import validate  # type: ignore[import-untyped]
from mcp import Client, StdioServerParameters

# Each call, with the error code that it must give, if any.
CALLS: list[tuple[str, dict[str, Any], str | None]] = [
    ("renew", {}, "not-held"),
    ("reserve", {"paths": ["src/a.rs"]}, "overlap"),
    ("reserve", {"paths": ["src/b.rs", "docs"], "note": "a note"}, None),
    ("renew", {"lease": "3h"}, None),
    ("peers", {}, None),
    ("check", {"paths": ["src"]}, None),
    ("conflicts", {}, None),
    ("status", {}, None),
    ("wait", {"paths": ["src/a.rs"], "seconds": 0}, None),
    ("plan", {"all": True}, None),
    ("similar", {"words": "a note"}, None),
    ("release", {}, None),
]


async def main() -> None:
    server = StdioServerParameters(command="git", args=["abcd", "mcp"], env=dict(os.environ))
    async with Client(server) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == {name for name, _, _ in CALLS}
        for name, arguments, code in CALLS:
            validate(arguments, tools[name].input_schema)
            result = await client.call_tool(name, arguments)
            validate(result.structured_content, tools[name].output_schema)
            assert result.is_error == (code is not None), result
            assert result.structured_content.get("code") == code, result
        print(f"{len(tools)} tools")


asyncio.run(main())
