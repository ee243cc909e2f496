"""A client cannot be changed, and its options are real parameters."""

import copy
import dataclasses
import inspect
import json
import pickle
import typing
from decimal import Decimal
from types import SimpleNamespace
from unittest import mock

import pytest

from toolnexus import (
    Answer,
    Clock,
    Observer,
    Tool,
    ToolContext,
    Toolkit,
    ToolResult,
    UsageError,
    auth_required,
    create_client,
    create_in_process_client,
    define_tool,
    pending,
)
from toolnexus.agents import Agent, AgentRuntime
from toolnexus.agents.keywords import RuntimeOptions
from toolnexus.client.keywords import ClientOptions, InProcessOptions
from toolnexus.testing import ScriptedModel, call

from .support import outputs


def deny(event):
    return {"result": ToolResult("denied", True)}


@pytest.mark.parametrize("name", ["hooks", "api_key", "wait_for", "model", "runs", "hook"])
def test_assigning_an_option_is_refused(name):
    with pytest.raises(AttributeError, match=rf"with_options\({name}="):
        setattr(ScriptedModel([]).client(), name, None)


def test_deleting_an_option_is_refused():
    client = ScriptedModel([]).client(hooks={"before_tool": deny})
    with pytest.raises(AttributeError, match=r"with_options\(hooks="):
        del client.hooks
    assert client.hooks == {"before_tool": deny}


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *((name, ("before_tool", deny)) for name in ("__setitem__", "setdefault")),
        *((name, ({"before_tool": deny},)) for name in ("update", "__ior__")),
        *((name, ("after_llm",)) for name in ("__delitem__", "pop")),
        *((name, ()) for name in ("clear", "popitem")),
    ],
)
def test_changing_the_hooks_in_place_is_refused(method, arguments):
    client = ScriptedModel([]).client(hooks={"after_llm": print})
    with pytest.raises(TypeError, match="with_options"):
        getattr(client.hooks, method)(*arguments)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_client_with_dict_options_can_be_copied(clone):
    model = ScriptedModel(["hi"])
    with model.serve() as url:
        options = {"headers": {"X-Team": "a"}, "request_params": {"temperature": 0}}
        twin = clone(create_client(base_url=url, model="m", hooks={"before_tool": deny}, **options))
        assert twin.run("x").text == "hi"
    assert model.requests[0]["temperature"] == 0
    assert json.dumps(twin.headers) == '{"X-Team": "a"}'


def test_adding_an_observer_in_place_is_refused():
    with pytest.raises(AttributeError):
        ScriptedModel([]).client(observers=[]).observers.append(Observer())


@pytest.mark.parametrize("name", ["hooks", "guardrails", "wait_for", "budget", "uses", "name"])
def test_assigning_an_agent_s_option_is_refused(name):
    with pytest.raises(AttributeError, match=rf"Agent\(\.\.\., {name}="):
        setattr(Agent("a", does="x"), name, None)


@pytest.mark.parametrize("name", ["hooks", "on_metric", "llm", "runs", "max_concurrent_turns"])
def test_assigning_a_runtime_s_option_is_refused(name):
    with pytest.raises(AttributeError, match=rf"AgentRuntime\(\.\.\., {name}="):
        setattr(AgentRuntime(registry={}), name, None)


def test_a_team_may_be_assigned_and_a_subclass_may_keep_an_option():
    class Mine(Agent):
        def __init__(self, model):
            super().__init__("mine", does="x", model=model)
            self.model = model

    boss = Agent("boss", does="x")
    boss.team = [Mine("m")]
    assert boss.registry()["mine"].model == boss.team[0].model == "m"


@pytest.mark.parametrize("name", ["hooks", "guardrails", "completion", "budget", "wait_for"])
def test_assigning_a_guard_is_refused_in_a_subclass_too(name):
    with pytest.raises(AttributeError, match=rf"Agent\(\.\.\., {name}="):
        setattr(type("Mine", (Agent,), {})("a", does="x"), name, None)


def test_a_test_may_patch_a_method():
    client = ScriptedModel(["real"]).client()
    with mock.patch.object(client, "run", return_value="patched"):
        assert client.run("hi") == "patched"
    assert client.run("hi").text == "real"


def test_with_options_changes_only_the_new_client_and_shares_the_rest(tools):
    def script(body):
        return "bye" if body["messages"][-1]["role"] == "tool" else call("work")

    with ScriptedModel(script).serve() as url:
        client = create_client(base_url=url, model="m")
        guarded = client.with_options(hooks={"before_tool": deny}).with_options(max_turns=5)
        assert outputs(guarded.ask("hi", tools, id="c")) == ["denied"]
        assert outputs(client.ask("hi", tools, id="c")) == ["ok"]
    assert (len(client.store.get("c")), guarded.runs) == (8, client.runs)
    assert guarded.http_transport is client._scope.model.transport
    assert 'requests_total{model="m",status="ok"} 4' in client.metrics()
    with pytest.raises(UsageError, match="did you mean 'max_turns'"):
        client.with_options(max_turn=1)


def parameters(function):
    return set(inspect.signature(function).parameters)


def test_signatures_and_their_types_list_every_option():
    assert parameters(create_client) == set(ClientOptions.__annotations__)
    in_process = {"model", "retries", *InProcessOptions.__annotations__}
    assert parameters(create_in_process_client) == in_process
    assert parameters(AgentRuntime) - {"registry"} == set(RuntimeOptions.__annotations__)
    for method in (Agent.run, Agent.resume, Agent.as_tool):
        assert parameters(method) > set(RuntimeOptions.__annotations__)


def test_public_values_are_plain():
    seen = []
    toolkit = Toolkit([define_tool(lambda ctx: seen.append(ctx), name="t", description="d")])
    ScriptedModel([call("t"), "bye"]).client().run("hi", toolkit)
    assert dataclasses.asdict(seen[0])["call_id"] == "call_1_1"
    if hasattr(typing, "ParamSpec"):  # before 3.10, `X | None` cannot be evaluated
        assert typing.get_type_hints(Tool)["name"] is str
        assert "answer" in typing.get_type_hints(ToolContext)


class Lazy:
    """Like a lazily translated string."""

    casefold = None

    def __str__(self):
        return "Bonjour"


@pytest.mark.parametrize(
    "odd", [Decimal("100"), {1, 2}, b"bytes", (1, 2), {1: "a", "b": 2}, Lazy()]
)
@pytest.mark.parametrize("door", ["schema", "history", "messages", "tools", "in place", "request"])
def test_a_run_that_works_inline_can_halt(door, odd):
    def execute(args, ctx):
        asked = pending(kind="input", prompt="?", data={"x": odd if door == "request" else 1})
        return ToolResult("refunded", metadata={"x": odd}) if ctx.answer else asked

    def before_llm(event):
        if door == "in place":
            event["messages"][0]["x"] = odd
        elif door in event:
            return {door: [{**item, "x": odd} for item in event[door]]}
        return None

    schema = {"type": "object", "x": odd if door == "schema" else 1}
    toolkit = Toolkit([Tool("refund", "d", schema, "custom", execute)])
    history = [{"role": "user", "content": "hi", "x": odd if door == "history" else 1}]

    def client(**options):
        model = ScriptedModel([call("refund"), "bye"])
        return model.client(hooks={"before_llm": before_llm}, **options)

    inline = client(wait_for=lambda r: Answer(r.id, True)).run("go", toolkit, history)
    halting = client()
    resumed = halting.resume(Answer(halting.run("go", toolkit, history).pending.id, True), toolkit)
    assert (resumed.messages, resumed.tool_calls) == (inline.messages, inline.tool_calls)


def test_the_clients_clock_names_every_request():
    class Counting(Clock):
        count = 0

        def request_id(self):
            self.count += 1
            return f"r{self.count}"

    def login(ctx):
        return auth_required("https://example.com")

    hooks = {"before_tool": lambda event: {"result": pending(kind="input", prompt="?")}}
    toolkit = Toolkit([define_tool(login, description="d", needs_approval=True)])
    client = ScriptedModel([call("login"), "bye"]).client(clock=Counting(), hooks=hooks)
    result = client.run("hi", toolkit)
    for id in ("r1", "r2", "r3"):
        result = client.resume(Answer(id, True), toolkit)
    assert result.status == "done"
    assert pending(kind="input", prompt="?").metadata["pending"].id.startswith("pnd-")


def holder(*names):
    return type("Holder", (), dict.fromkeys(names, lambda self, event: None))()


HELPERS = """
    report _pre_llm prepare prepare_tool preview_tool filter_tool after_all before_request on_metric
    on_error log_tool_error format_tool_error is_tool_error post_message call_tool model
    recall after_callback post_to_model post_api_call after_all_tools_ran
"""


@pytest.mark.parametrize("hook", ["before_tool", "after_tool"])
@pytest.mark.parametrize("helper", [*HELPERS.split(), "{}_log", "{}Log", "{}kit", "log_{}"])
def test_a_hook_object_may_have_helpers(hook, helper):
    hooks = holder(hook, helper.format(hook))
    assert ScriptedModel(["hi"]).client(hooks=hooks).run("x").text == "hi"


MISNAMED = """
    pre_tool pretool on_before_tool before_calls beforeTool BEFORE_TOOL beforetool before_call
    before_tools befor_tool efore_tool beforre_tool bafore_tool beofre_tool before_tolo before_too
    befor_tools
"""


@pytest.mark.parametrize("beside", ["after_llm", "before_tool"])
@pytest.mark.parametrize("name", MISNAMED.split())
def test_a_misnamed_hook_is_refused_even_beside_one_that_a_base_class_gives(name, beside):
    with pytest.raises(UsageError, match=f"{name}.*did you mean 'before_tool'"):
        ScriptedModel([]).client(hooks=holder(beside, name))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("before_tool_execution", "before_tool"),
        ("preToolUse", "before_tool"),
        ("before_toolcall", "before_tool"),
        ("befor_tool_call", "before_tool"),
        ("before_each_tool", "before_tool"),
        ("do_before_tool", "before_tool"),
        ("beforeLLMCall", "before_llm"),
        ("before_model", "before_llm"),
        ("aftermodel", "after_llm"),
        ("postLLM", "after_llm"),
        ("on_tool_eror", "on_tool_error"),
    ],
)
def test_a_method_in_place_of_a_hook_is_refused(name, meant):
    with pytest.raises(UsageError, match=f"{name}.*did you mean '{meant}'"):
        ScriptedModel([]).client(hooks=holder("after_round", name))


@pytest.mark.parametrize("placeholder", [None, lambda self, event: None])
def test_a_base_class_s_hook_does_not_hide_a_misnamed_one(placeholder):
    base = type("Base", (), {"before_tool": placeholder})
    mine = type("Mine", (base,), {"before_tool_call": deny})
    for hooks in (mine(), mine):
        with pytest.raises(UsageError, match="did you mean 'before_tool'"):
            ScriptedModel([]).client(hooks=hooks)


def test_a_hook_that_is_none_has_no_helpers():
    with pytest.raises(UsageError, match="did you mean 'before_tool'"):
        ScriptedModel([]).client(hooks=SimpleNamespace(before_tool=None, before_tool_call=deny))


def test_types_properties_and_overridden_helpers_are_not_misnamed_hooks(tools):
    class Base:
        def before_tool(self, event):
            return self.before_tool_check(event)

        def before_tool_check(self, event): ...

    class Mine(Base):
        BeforeTool = dict
        before_tool_check = staticmethod(deny)
        post_call_count = property(lambda self: 1 / 0)

    result = ScriptedModel([call("work"), "bye"]).client(hooks=Mine()).run("hi", tools)
    assert outputs(result) == ["denied"]


def test_a_property_does_not_hide_a_misnamed_or_a_broken_hook():
    class Misnamed:
        after_llm = print
        befor_tool = property(lambda self: deny)

    class Broken:
        after_llm = print
        before_tool = property(lambda self: self.polcy.check)

    with pytest.raises(UsageError, match="did you mean 'before_tool'"):
        ScriptedModel([]).client(hooks=Misnamed())
    with pytest.raises(AttributeError, match="polcy"):
        ScriptedModel([]).client(hooks=Broken())


@dataclasses.dataclass
class Delegating:
    before_tool_callback: object

    def before_tool(self, event):
        return self.before_tool_callback(event)


class Wrapper:
    after_llm = print

    def __getattr__(self, name):
        return getattr(Delegating(deny), name)


@pytest.mark.parametrize(
    "make", [Wrapper, lambda: Delegating(deny), lambda: mock.Mock(before_tool=deny)]
)
def test_a_wrapper_a_delegate_and_a_mock_can_guard(make, tools):
    result = ScriptedModel([call("work"), "bye"]).client(hooks=make()).run("hi", tools)
    assert outputs(result) == ["denied"]


def test_the_signature_shows_that_the_stores_are_optional():
    shown = inspect.signature(create_client).parameters
    assert (shown["runs"].default, shown["store"].default) == (None, None)
