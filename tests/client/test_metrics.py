"""`metrics()` and `on_metric` each read the spans, and must agree on what counts."""

import re
from collections import Counter
from contextlib import suppress

from toolnexus import Answer, ProviderError, Toolkit, auth_required, tool
from toolnexus.testing import ScriptedModel, call


def test_the_totals_are_the_sums_of_the_events():
    @tool
    def fetch(fail: bool, ctx):
        if fail:
            raise ValueError("no")
        return "ok" if ctx.answer else auth_required("https://a.test/login")

    def stop(request):
        raise KeyboardInterrupt

    turns = [
        call("fetch", {"fail": True}),
        call("lost"),
        call("fetch", {"fail": False}),
        "Hi",
        stop,
    ]
    events, toolkit = [], Toolkit([fetch])
    client = ScriptedModel(turns).client(on_metric=events.append)
    client.resume(Answer(client.run("?", toolkit).pending.id, True), toolkit)
    for ending in (KeyboardInterrupt, ProviderError):  # the second, as the script is used up
        with suppress(ending):
            client.run("?")

    def total(name, label=""):
        lines = re.findall(rf"(?m)^toolnexus_{name}{{.*{label}.*}} (\d+)$", client.metrics())
        return sum(map(int, lines))

    kinds = Counter(event["event"] for event in events)
    assert total("llm_requests_total") == kinds["llm"] == 5
    assert total("llm_requests_total", 'status="error"') == 1
    assert total("tool_calls_total") == kinds["tool"] == 4
    assert total("tool_calls_total", 'is_error="true"') == 2
    assert sum(event.get("is_error", 0) for event in events) == 2
    assert total("run_errors_total") == sum("error" in event for event in events) == 1
    assert total("llm_tokens_total") == sum(event.get("total_tokens", 0) for event in events) == 60
