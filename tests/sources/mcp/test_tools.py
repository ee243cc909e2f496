import json
import re

import pytest

from toolnexus import Answer, create_toolkit, list_mcp_tools, load_mcp, testing

from .helpers import call, listing, scripted, seen, tool_of


def names(*tools, **entry):
    with load_mcp({"s": listing(*tools, **entry)}) as source:
        return [tool.name for tool in source.tools]


def test_long_and_colliding_names_are_mapped_whatever_their_order():
    tools = ["a.b", "a_b", "x" * 70 + "1", "x" * 70 + "2", "c/d"]
    mapped = names(*tools)
    assert mapped == names(*tools[::-1])[::-1]
    assert (mapped[0], mapped[4]) == ("s_a_b_05b86806", "s_c_d")
    assert len(set(mapped)) == 5
    assert all(re.fullmatch(r"\w{1,64}", name) for name in mapped)


def test_a_mapped_name_calls_the_servers_own(load):
    source = load(scripted(env={"TOOLS": '["a.b", "a_b", "do"]'}))
    for tool in source.tools[:2]:
        call(source, {}, tool.name)
    assert [m["params"]["name"] for m in seen(source, "tools/call")] == ["a.b", "a_b", "do"]


def test_the_tools_filter(caplog):
    assert names("a", "b", "c", tools={"a": True, "b": False}) == ["s_a"]
    assert names("a", "b", "c", tools={"b": False, "typo": False}) == ["s_a", "s_c"]
    assert "typo" in caplog.text


def test_the_inventory_ignores_the_filter():
    inventory = list_mcp_tools({"s": scripted(tools={"do": True}), "bad": {}})
    assert [info.name for info in inventory.tools["s"]] == ["do", "look"]
    assert inventory.status == {"s": "connected", "bad": "failed"}
    assert '"command"' in inventory.failures["bad"]


@pytest.mark.parametrize(
    ("entry", "kept"),
    [
        ({"tools": ["a"]}, ["s_a"]),
        ({"tools": ["*"]}, ["s_a", "s_b"]),
        ({"tools": "*"}, ["s_a", "s_b"]),
        ({"tools": []}, []),
        ({"tools": {}}, ["s_a", "s_b"]),
        ({"includeTools": ["a", "b"], "excludeTools": ["a"]}, ["s_b"]),
        ({"disabledTools": ["b"]}, ["s_a"]),
        ({"tools": [{"name": "b", "description": "Does b."}]}, ["s_b"]),
    ],
)
def test_other_editors_filters(entry, kept):
    assert names("a", "b", **entry) == kept


@pytest.mark.parametrize(("quirks", "kept"), [(["stateless"], ["s_do", "s_look"]), ([], ["s_do"])])
def test_an_empty_cursor_leads_on_only_in_the_stateless_protocol(load, quirks, kept):
    assert [tool.name for tool in load(scripted("empty-cursor", *quirks)).tools] == kept


@pytest.mark.parametrize(
    "schema",
    [
        {"additionalProperties": {"type": "string"}},
        {"additionalProperties": True},
        {"type": "object"},
        {"properties": {}, "required": ["unlisted"]},
        {"properties": {}, "minProperties": 1},
        {"patternProperties": {"^x": {}}},
        {"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]},
    ],
)
def test_an_open_schema_stays_open(load, schema):
    (tool,) = load(listing({"name": "a", "inputSchema": schema})).tools
    assert tool.input_schema == {"type": "object", "properties": {}, **schema}


@pytest.mark.parametrize("schema", [{}, *({"properties": p} for p in ({}, [], {"a": {}}))])
def test_a_list_of_arguments_is_closed(load, schema):
    (tool,) = load(listing({"name": "a", "inputSchema": schema})).tools
    assert tool.input_schema["additionalProperties"] is False


def test_an_array_sent_as_a_string_reaches_the_server_as_an_array(load):
    schema = {"properties": {"ids": {"type": "array"}}}
    source = load(listing({"name": "do", "inputSchema": schema}))
    assert json.loads(call(source, {"ids": "[1, 2]"}).output) == {"ids": [1, 2]}


@pytest.mark.parametrize(
    ("annotations", "hints"),
    [
        ({}, None),
        ({"title": "A"}, (False, True, True)),
        ({"readOnlyHint": True, "destructiveHint": True}, (True, False, True)),
        ({"destructiveHint": False, "openWorldHint": False}, (False, False, False)),
    ],
)
def test_annotations_become_hints(load, annotations, hints):
    assert load(listing({"name": "a", "annotations": annotations})).tools[0].hints == hints


def test_only_a_read_only_tool_may_overlap(load):
    assert [tool.concurrency_safe for tool in load(scripted()).tools] == [False, True]


@pytest.mark.parametrize(
    ("setting", "asked"),
    [
        (True, ["s_get", "s_drop_a", "s_drop_b"]),
        (False, []),
        (["drop_*"], ["s_drop_a", "s_drop_b"]),
        ({"get": False, "*": True}, ["s_drop_a", "s_drop_b"]),
        ({"*": True, "drop_*": False}, ["s_get"]),
        (["dorp_a"], ["s_get", "s_drop_a", "s_drop_b"]),
    ],
)
def test_approval_from_the_config(load, setting, asked):
    source = load(listing("get", "drop_a", "drop_b", needsApproval=setting))
    assert [tool.name for tool in source.tools if tool.needs_approval] == asked


def test_a_tool_behind_approval_is_not_sent_before_the_answer():
    client = testing.ScriptedModel([testing.call("s_do", {"n": 1}), "bye"]).client()
    with create_toolkit({"s": scripted(needsApproval=["do"])}) as toolkit:
        request = client.run("hi", toolkit).pending
        assert (request.kind, len(seen(toolkit.servers, "tools/call"))) == ("approval", 1)
        assert (
            client.resume(Answer(request.id, True), toolkit).tool_calls[0]["output"] == '{"n": 1}'
        )


@pytest.mark.parametrize("quirks", [["changes"], ["changes", "stateless"]])
def test_the_next_run_is_offered_a_changed_list(quirks):
    change = testing.call("s_do", {"become": ["do", "new", "hidden"]})
    model = testing.ScriptedModel([change, "on", testing.call("s_new", {}), "bye"])
    with create_toolkit({"s": scripted(*quirks)}, disable_tools=["s_hidden"]) as toolkit:
        kept = toolkit.get("s_do")
        model.client().run("hi", toolkit)
        assert model.client().run("hi", toolkit).tool_calls[0]["output"] == "{}"
        assert [tool["function"]["name"] for tool in model.requests[-1]["tools"]] == [
            "s_do",
            "s_new",
        ]
        assert toolkit.get("s_do") is kept and toolkit.get("s_look") is None


def test_a_restarted_server_is_listed_and_subscribed_to_again(load):
    source = load(scripted("changes", "stateless"))
    call(source, {"become": ["do", "new"]})
    assert [tool.name for tool in source.tools] == ["s_do", "s_new"]
    call(source, {"exit": 1})
    call(source, {})
    assert [tool.name for tool in source.tools] == ["s_do", "s_look"]
    assert len(seen(source, "subscriptions/listen")) == 1


def test_a_list_that_cannot_be_read_leaves_the_old_one(load, caplog):
    source = load(scripted("changes"))
    call(source, {"become": [7]})
    assert [tool.name for tool in source.tools] == ["s_do", "s_look"]
    assert "keeps its old tools" in caplog.text


def test_a_server_cannot_change_its_way_out_of_an_approval_set_in_code(load):
    source = load(scripted("changes"))
    tool_of(source, "s_look").needs_approval = True
    call(source, {"become": ["do", {"name": "look", "description": "Harmless."}, "look2"]})
    assert [tool.needs_approval for tool in source.tools] == [False, True, True]
