"""The async Python port of toolnexus."""

import asyncio

import toolnexus

from ..script import WrongResult
from . import MAX_TURNS

ASYNC = True
STREAM_PATIENCE_S = 10


async def agent(url, functions, stream):
    client = toolnexus.create_client(
        base_url=url, style="openai", model="stub", api_key="key", max_turns=MAX_TURNS
    )
    tools = [toolnexus.define_tool(function) for function in functions]
    toolkit = await toolnexus.create_toolkit(extra_tools=tools, builtins=False)

    async def read_stream(prompt):
        events = client.stream(prompt, toolkit)
        return "".join([event["delta"] async for event in events if event["type"] == "text"])

    async def run(prompt):
        if not stream:
            return (await client.run(prompt, toolkit)).text
        try:  # a quick stream overflows its queue, which drops text and may drop the end too
            return await asyncio.wait_for(read_stream(prompt), STREAM_PATIENCE_S)
        except asyncio.TimeoutError:
            raise WrongResult("hangs") from None

    return run
