import json
import os
import sqlite3
import sys
from collections import UserString, deque
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest

from toolnexus import (
    SkillDef,
    Tool,
    Toolkit,
    ToolResult,
    UsageError,
    auth_required,
    create_toolkit,
    define_tool,
)
from toolnexus.tools.running import to_result

SERVER = """
import json, os, sys
with open(sys.argv[1], "w") as file:
    file.write(str(os.getpid()))
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "patch", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "from the server"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
SKILLS = [SkillDef("a", "", "A"), SkillDef("b", "", "B")]


def named(name):
    return define_tool(lambda: "mine", name=name)


def sources(toolkit):
    return [(tool.name, tool.source) for tool in toolkit.tools()]


@pytest.fixture
def pid_file(tmp_path):
    return tmp_path / "pid"


@pytest.fixture
def config(pid_file):
    """One server, whose tool has the name of a built-in."""
    server = {"command": [sys.executable, "-S", "-c", SERVER, str(pid_file)]}
    return {"mcpServers": {"apply": server}}


def assert_stopped(pid_file):
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


class Colour(str, Enum):
    RED = "red"


class Size(Enum):
    SMALL = 1


@dataclass
class Box:
    content: object


def cyclic():
    box = Box([1])
    box.content.append(box)
    return box


class Rows:
    """Like a Django QuerySet, whose str() leaves out all but the first rows."""

    def __len__(self):
        return 1

    def __iter__(self):
        yield {"id": 1}


def row():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("select 1 as n").fetchone()


@pytest.mark.parametrize(
    ("returned", "output"),
    [
        ("text", "text"),
        (Colour.RED, "red"),
        (None, "null"),
        ({"é": [1, True]}, '{"é":[1,true]}'),
        (
            Box([Decimal("0.10"), date(2030, 1, 31), {2, 1}]),
            '{"content":["0.10","2030-01-31",[1,2]]}',
        ),
        ({date(2030, 1, 31): 1, Size.SMALL: 2, (1, 2): 3}, '{"2030-01-31":1,"1":2,"[1,2]":3}'),
        (Box({UUID(int=0): None}), '{"content":{"00000000-0000-0000-0000-000000000000":null}}'),
        ([float("nan"), Box(float("-inf")), "NaN"], '[null,{"content":null},"NaN"]'),
        ("é".encode(), "é"),
        ([b"ok", b"\xff\x00"], '["ok","base64:/wA="]'),
        (cyclic(), '{"content":[1,"[circular]"]}'),
        ([[float("nan")]] * 2, "[[null],[null]]"),
        ([iter([1, 2]), float("nan")], "[[1,2],null]"),
        ([{"k": 1}.keys(), deque([1]), range(2), row()], '[["k"],[1],[0,1],{"n":1}]'),
        ([Rows(), UserString("ab")], '[[{"id":1}],"ab"]'),
        (ToolResult({"a": 1}), '{"a":1}'),
    ],
)
def test_a_return_value_becomes_text(returned, output):
    result = to_result(returned)
    assert (result, type(result.output)) == (ToolResult(output), str)


def test_a_value_that_cannot_be_written_still_says_that_the_tool_ran():
    class Broken:
        def __str__(self):
            raise RuntimeError("no")

    result = to_result([Broken()])
    assert not result.is_error
    assert result.output.startswith("the tool ran, but")


def test_a_result_passes_through_unless_its_request_is_malformed():
    paused = auth_required("https://example.com/login")
    assert to_result(paused) is paused
    assert to_result(ToolResult("", False, {"pending": {}})).output.startswith("invalid pending")


def test_execute_reports_failures_as_results():
    toolkit = Toolkit([Tool("raw", "", {}, "custom", lambda args, ctx: 1 / 0)])
    assert toolkit.execute("raw") == ToolResult("division by zero", True)
    assert toolkit.execute("other") == ToolResult("Unknown tool: other", True)


def test_register_adds_all_or_none():
    toolkit = Toolkit.create(extra_tools=[named("a")])
    with pytest.raises(UsageError, match="two tools are named 'a'"):
        toolkit.register(named("b"), named("a"))
    assert sources(toolkit.register(named("c"))) == [("a", "native"), ("c", "native")]


def test_a_toolkit_starts_empty():
    with create_toolkit() as toolkit:
        assert (toolkit.tools(), toolkit.skills_prompt(), toolkit.mcp_status()) == ([], "", {})


def test_order_and_precedence(config, pid_file, caplog):
    with create_toolkit(
        config,
        skills=SKILLS,
        builtins={"tools": ["read", "glob", "apply_patch"]},
        extra_tools=[named("skill"), named("read")],
    ) as toolkit:
        assert sources(toolkit) == [
            ("apply_patch", "mcp"),
            ("skill", "skill"),
            ("glob", "builtin"),
            ("read", "native"),
        ]
        assert toolkit.execute("apply_patch").output == "from the server"
    assert_stopped(pid_file)
    assert "the builtin tool 'apply_patch' is hidden by the mcp tool" in caplog.text
    assert "the native tool 'skill' is hidden by the skill tool" in caplog.text


def test_a_failed_server_leaves_the_others(config):
    config["mcpServers"]["broken"] = {"command": [sys.executable, "-c", "exit('no token')"]}
    config["mcpServers"]["off"] = {"command": ["unused"], "enabled": False}
    with create_toolkit(config) as toolkit:
        assert toolkit.mcp_status() == {"apply": "connected", "broken": "failed", "off": "disabled"}
        assert "no token" in toolkit.mcp_failures()["broken"]
        assert sources(toolkit) == [("apply_patch", "mcp")]


def test_builtins_come_from_the_option_and_else_from_the_file(tmp_path):
    file = tmp_path / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {}, "builtins": {"tools": ["read"]}}))
    assert sources(create_toolkit(file)) == [("read", "builtin")]
    assert sources(create_toolkit(str(file), builtins=False)) == []
    assert create_toolkit(file, builtins=True).get("bash")


def test_disable_tools_reaches_every_source(config, caplog):
    with create_toolkit(
        config,
        skills=SKILLS,
        builtins={"tools": ["read"]},
        extra_tools=[named("x"), named("y")],
        disable_tools=["apply_patch", "skill", "read", "x", "typo"],
    ) as toolkit:
        assert (sources(toolkit), toolkit.skills_prompt()) == ([("y", "native")], "")
    assert "disable_tools names 'typo'" in caplog.text


def test_skills_are_provided_and_disabled():
    toolkit = create_toolkit(skill_provider=lambda: SKILLS, disable_skills=["a"])
    assert toolkit.skills_prompt().endswith("## Available Skills\n- **b**: B")


def test_a_failed_provider_leaves_the_other_skills(caplog):
    toolkit = create_toolkit(skills=SKILLS, skill_provider=lambda: 1 / 0)
    assert not toolkit.execute("skill", {"name": "a"}).is_error
    assert "ZeroDivisionError" in caplog.text


async def coroutine(): ...


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"skill_dir": "."}, "did you mean 'skills_dir'"),
        ({"tools": []}, "did you mean 'extra_tools'"),
        ({"mcp_config": [named("a")]}, "extra_tools="),
        ({"extra_tools": named("a")}, "must be a list"),
        ({"extra_tools": [len]}, "define_tool"),
        ({"extra_tools": [named("a"), named("a")]}, "two tools are named"),
        ({"disable_tools": "bash"}, "must be a list"),
        ({"disable_tools": [named("a")]}, "list of str"),
        ({"skills": [], "skills_filter": ["a"]}, "True or False"),
        ({"skill_provider": coroutine}, "write `def`"),
        ({"skill_provider": lambda: coroutine()}, "write `def`"),
        ({"wait_for": coroutine}, "write `def`"),
        ({"builtins": "yes"}, "True, False or a dict"),
    ],
)
def test_a_wrong_option_names_the_fix_and_starts_no_server(config, pid_file, options, fix):
    with pytest.raises(UsageError, match=fix):
        create_toolkit(**{"mcp_config": config, **options})
    assert not pid_file.exists()


def test_an_interrupt_after_the_servers_start_stops_them(config, pid_file, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("toolnexus.sources.merging._first_of_each_name", interrupt)
    with pytest.raises(KeyboardInterrupt):
        create_toolkit(config)
    assert_stopped(pid_file)
