"""A chain of agents, and one model function that plays them all."""

from pathlib import Path

from toolnexus import auth_required, tool
from toolnexus.agents import agent

USAGE = {"prompt_tokens": 30, "completion_tokens": 10, "total_tokens": 40}


def calls(*made):
    return {
        "tool_calls": [{"name": name, "arguments": args} for name, args in made],
        "usage": USAGE,
    }


def says(text):
    return {"content": text, "usage": USAGE}


def task(name, prompt="go"):
    return ("task", {"agent": name, "prompt": prompt})


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def plays(**first_turns):
    """Each model makes its calls, then answers with their results."""

    def generate(request):
        if results(request) or request["model"] not in first_turns:
            return says(f"{request['model']}({' '.join(results(request))})")
        return calls(*first_turns[request["model"]])

    return generate


def chain(log, **leaf_options):
    """top -> middle -> leaf, whose second call needs a login. Each step is logged to a file."""

    def note(text):
        with Path(log).open("a") as file:
            print(text, file=file)

    @tool
    def work():
        """Do something that must not happen twice."""
        note("work")
        return "worked"

    @tool
    def login(ctx):
        """Needs a token."""
        if not ctx.answer:
            return auth_required("https://example.com/login")
        note("login")
        return f"in:{len((ctx.answer.data or {}).get('token', ''))}"

    script = plays(
        top=[("work", {}), task("middle")],
        middle=[("work", {}), task("leaf")],
        leaf=[("work", {}), ("login", {}), ("work", {})],
        client=[("top", {"prompt": "go"})],
    )

    def generate(request):
        note(request["model"])
        return script(request)

    leaf = agent("leaf", does="logs in", uses=[work, login], model="leaf", **leaf_options)
    middle = agent("middle", does="delegates", uses=[work], team=[leaf], model="middle")
    return agent("top", does="delegates", uses=[work], team=[middle], model="top"), generate
