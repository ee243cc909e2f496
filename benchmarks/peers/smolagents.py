"""smolagents. Its agent redraws all the text for each delta, so a stream is read off the model."""

import threading

from smolagents import ChatMessage, LogLevel, OpenAIServerModel, Tool, ToolCallingAgent

from . import MAX_TURNS

ASYNC = False


def as_tool(function):
    members = {
        "name": function.__name__,
        "description": function.__doc__,
        "inputs": {"key": {"type": "string", "description": ""}},
        "output_type": "string",
        "forward": lambda self, key: function(key),
    }
    return type("Lookup", (Tool,), members)()


def agent(url, functions, stream):
    model = OpenAIServerModel("stub", api_base=url, api_key="key")
    tools, local = [as_tool(function) for function in functions], threading.local()

    def run(prompt):
        if stream:
            deltas = model.generate_stream([ChatMessage("user", prompt)], tools_to_call_from=tools)
            return "".join([delta.content or "" for delta in deltas])
        if not hasattr(local, "agent"):  # an agent holds its run, so threads cannot share one
            local.agent = ToolCallingAgent(
                tools, model, max_steps=MAX_TURNS, max_tool_threads=8, verbosity_level=LogLevel.OFF
            )
        return local.agent.run(prompt)

    return run
