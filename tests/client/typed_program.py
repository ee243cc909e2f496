"""Read by mypy and pyright, never run. Each line that ends in "wrong" must be their only errors."""

from __future__ import annotations

from dataclasses import dataclass

from typing_extensions import assert_type

from toolnexus import (
    AfterRoundOverride,
    BeforeTool,
    BeforeToolOverride,
    MetricEvent,
    RunResult,
    ToolResult,
    create_client,
    create_in_process_client,
)
from toolnexus.agents import agent


def guard(event: BeforeTool) -> BeforeToolOverride | None:
    print(event["nam"])  # wrong
    return {"result": ToolResult("no")} if event["name"] == "drop" else None


def unhinted(event):  # type: ignore[no-untyped-def]
    return {"result": ToolResult("no")} if event["name"] == "drop" else None


def loosely_hinted(event: BeforeTool) -> dict[str, object] | None:
    return {"args": event["args"]}


def of_another_hook(event: BeforeTool) -> AfterRoundOverride:
    return {"inject": [event["name"]]}


class Guards:
    def before_tool(self, event: BeforeTool) -> None:
        print(event["args"])


def count(event: MetricEvent) -> int:
    return event["prompt_tokens"] if event["event"] == "llm" else event["ms"]


client = create_client(model="m", hooks={"before_tool": guard}, on_metric=count)
create_client(model="m", hooks=Guards())
create_client(model="m", hooks={"before_tool": unhinted, "after_tool": unhinted})
create_client(model="m", hooks={"before_tool": loosely_hinted})
create_client(model="m", hooks={"before_tool": of_another_hook})  # wrong
create_client(model="m", hooks={"before_tools": guard})  # wrong
create_client(base_url="https://example.com")  # wrong
create_client(model="m", max_turn=3)  # wrong
create_in_process_client(model="m", generate=dict, max_turns=3, fallback_models=["n"])
create_in_process_client(model="m", generate=dict, max_turns="3")  # wrong
client.with_options(system_prompt="Be brief.")
client.with_options(system_prompt=1)  # wrong
client.api_key = "other"  # wrong
agent("a", does="x").run("go", in_process=dict)
agent("a", does="x").run("go", inbox_cap="8")  # wrong

for event in client.stream("hi"):
    if event["type"] == "text":
        print(event["delta"].upper())
        print(event["result"])  # wrong
    elif event["type"] == "done":
        print(event["result"].text)


@dataclass
class Invoice:
    cents: int


def log(result: RunResult) -> None:
    print(result.status)


typed = client.run("hi", output=Invoice)
log(typed)
assert_type(typed.output, "Invoice | None")
print(typed.output.cents)  # wrong
print(typed.output and typed.output.euros)  # wrong
assert_type(client.ask("hi", output=list[Invoice]).output, "list[Invoice] | None")
assert_type(client.resume([], None, "id", output=Invoice).output, "Invoice | None")
assert_type(client.conversation().send("hi", output=Invoice).output, "Invoice | None")
client.run("hi", output=Invoice(1))  # wrong
for step in client.stream("hi", output=Invoice):
    if step["type"] == "done":
        assert_type(step["result"].output, "Invoice | None")
for step in client.resume_stream([], None, "id", output=Invoice):
    if step["type"] == "done":
        assert_type(step["result"].output, "Invoice | None")
