"""Which calls leave the caller's thread, and what an interruption does to a rule."""

import threading
from contextlib import nullcontext

import pytest

from toolnexus import Toolkit, tool
from toolnexus.testing import ScriptedModel, call

from ..client.support import yes
from ..durable.story import SoftTimeLimitExceeded


def stayed(calls, hooks=None, **options):
    """For each call, whether it ran on the caller's thread."""
    caller, tools = threading.current_thread(), Toolkit()

    @tool(**options)
    def it(safe: bool):
        """Say where it ran."""
        return str(threading.current_thread() is caller)

    tools.register(it)
    model = ScriptedModel([[call("it", {"safe": safe}) for safe in calls], "bye"])
    result = model.client(hooks=hooks).run("go", tools)
    return [made["output"] == "True" for made in result.tool_calls]


def test_a_read_only_function_stays():
    assert stayed([True, True], read_only=True) == [True, True]


def test_a_rule_decides_for_each_call():
    ran = stayed([True, True, False, True], concurrency_safe=lambda args: args["safe"])
    assert ran == [False, False, True, True]


def test_the_rule_sees_the_arguments_that_a_hook_has_rewritten():
    hooks = {"before_tool": lambda event: {"args": {"safe": event["id"].endswith("1")}}}
    assert stayed([True] * 3, hooks, concurrency_safe=lambda args: args["safe"]) == [True] * 3


def test_a_rule_that_fails_keeps_the_call_alone():
    assert stayed([True, True], concurrency_safe=lambda args: args["typo"]) == [True, True]


@pytest.mark.parametrize("rule", ["concurrency_safe", "needs_approval", "check"])
def test_a_time_limit_inside_a_rule_ends_the_run(tools, rule):
    def struck(args):
        raise ValueError("wrapped") from SoftTimeLimitExceeded()

    tools.add("it", **{"needs_approval": True, rule: struck})
    with pytest.raises(SoftTimeLimitExceeded):
        ScriptedModel([[call("it"), call("it")], "bye"]).client().run("go", tools)


def test_an_overlapped_call_that_is_answered_inline_streams_only_events(tools):
    client = ScriptedModel([[call("look"), call("peek")], "bye"]).client(wait_for=yes)
    behave = tools.get("peek").execute
    tools.get("peek").execute = lambda *given: threading.Event().wait(0.02) or behave(*given)
    assert None not in list(client.stream("go", tools))


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_batch_shares_a_few_threads_and_leaves_none(interrupted):
    used = set()

    @tool(concurrency_safe=True)
    def it(number: int):
        """Note where it ran."""
        used.add(threading.current_thread())
        if interrupted and number == 50:
            raise KeyboardInterrupt

    model = ScriptedModel([[call("it", {"number": n}) for n in range(100)], "bye"])
    with pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        model.client(max_tool_concurrency=4).run("go", Toolkit([it]))
    for thread in used if interrupted else ():
        thread.join(10)
    assert 1 <= len(used) <= 4
    assert not any(thread.is_alive() for thread in used)
