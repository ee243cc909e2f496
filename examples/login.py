"""A tool pauses for a login, the host answers, and the run finishes.

With no flags the model is scripted, so this needs no key and no network.
"""

import argparse
import json

from toolnexus import Answer, auth_required, create_client, create_toolkit, tool
from toolnexus.testing import ScriptedModel, call

session = {"logged_in": False}


@tool
def check_billing():
    """Check the status of the user's invoice."""
    if not session["logged_in"]:
        return auth_required("https://billing.example/login", "Log in to see your invoices")
    return "invoice #4821: paid"


def wait_for(request):
    # A real host sends the user to the URL, and returns once the callback has come.
    print(f"paused:  {request.prompt} <{request.url}>")
    session["logged_in"] = True
    print("host:    the user has logged in")
    return Answer(id=request.id, ok=True)


def make_client(flags):
    if not flags.base_url:
        model = ScriptedModel([call("check_billing", {}), "Your invoice #4821 is paid."])
        return model.client(wait_for=wait_for)
    return create_client(
        base_url=flags.base_url,
        style=flags.style,
        model=flags.model,
        api_key_env=flags.api_key_env,
        request_params=flags.params,
        wait_for=wait_for,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base-url", help="a real endpoint, such as https://api.openai.com/v1")
    parser.add_argument("--style", default="openai", choices=["openai", "anthropic", "responses"])
    parser.add_argument("--model", default="gpt-4o-mini")
    parser.add_argument("--api-key-env", help="the variable that holds the key")
    parser.add_argument("--params", type=json.loads, help="more request fields, as JSON")
    parser.add_argument("--stream", action="store_true", help="print the answer as it arrives")
    flags = parser.parse_args()

    client = make_client(flags)
    on_text = (lambda delta: print(delta, end="", flush=True)) if flags.stream else None
    with create_toolkit(extra_tools=[check_billing]) as toolkit:
        result = client.ask("What is my invoice status?", toolkit, on_text=on_text)
    if flags.stream:
        print()
    for made in result.tool_calls:
        print(f"tool:    {made['name']} -> {made['output']}")
    print(f"{result.status}:    {result.text}")


if __name__ == "__main__":
    main()
