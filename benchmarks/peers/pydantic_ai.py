"""Pydantic AI, in its slim distribution."""

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from . import MAX_TURNS

ASYNC = True


def agent(url, functions, stream):
    model = OpenAIChatModel("stub", provider=OpenAIProvider(base_url=url, api_key="key"))
    made, limits = Agent(model, name="agent", tools=functions), UsageLimits(request_limit=MAX_TURNS)

    async def run(prompt):
        if not stream:
            return (await made.run(prompt, usage_limits=limits)).output
        async with made.run_stream(prompt) as reply:
            return "".join([text async for text in reply.stream_text(delta=True, debounce_by=None)])

    return run
