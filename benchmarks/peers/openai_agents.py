"""OpenAI's Agents SDK, on Chat Completions like the others."""

import agents
from openai import AsyncOpenAI

from . import MAX_TURNS

ASYNC = True


def agent(url, functions, stream):
    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("stub", AsyncOpenAI(base_url=url, api_key="key"))
    made = agents.Agent("agent", model=model, tools=[agents.function_tool(f) for f in functions])

    async def run(prompt):
        if not stream:
            return (await agents.Runner.run(made, prompt, max_turns=MAX_TURNS)).final_output
        texts = []
        async for event in agents.Runner.run_streamed(made, prompt).stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("output_text.delta"):
                texts.append(event.data.delta)
        return "".join(texts)

    return run
