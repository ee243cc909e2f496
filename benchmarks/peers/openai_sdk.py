"""A hand-written loop on the openai SDK."""

from openai import OpenAI

from .floor import declare, execute

ASYNC = False


def agent(url, functions, stream):
    create = OpenAI(base_url=url, api_key="key").chat.completions.create
    named = {function.__name__: function for function in functions}
    tools = [declare(function) for function in functions]

    def run(prompt):
        messages = [{"role": "user", "content": prompt}]
        while True:
            reply = create(model="stub", messages=messages, tools=tools, stream=stream)
            if stream:
                return "".join([c.delta.content or "" for chunk in reply for c in chunk.choices])
            said = reply.choices[0].message.to_dict()
            if not said.get("tool_calls"):
                return said["content"]
            messages += [said, *execute(said["tool_calls"], named)]

    return run
