"""Which callables become tools, and how they are called."""

from __future__ import annotations

import functools
import inspect
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import pytest

import toolnexus
from toolnexus import Answer, ToolContext, Toolkit, ToolResult, UsageError, define_tool, tool
from toolnexus.tools.schemas import docstrings


def names(made):
    return list(made.input_schema["properties"])


def test_a_decorated_function_is_a_tool_and_still_a_function():
    @tool
    def add(a: int, b: int = 2):
        """Add two numbers."""
        return a + b

    assert (add.name, add.description, add.source) == ("add", "Add two numbers.", "native")
    assert add.input_schema == {
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer", "default": 2}},
        "required": ["a"],
        "additionalProperties": False,
    }
    assert Toolkit([add]).execute("add", {"a": 1}) == ToolResult("3")
    assert add(1, b=5) == replace(add, name="plus")(1, 5) == 6
    assert (add.__doc__, list(inspect.signature(add).parameters)) == (add.description, ["a", "b"])


def test_options_reach_the_tool():
    options = {
        "name": "n",
        "description": "",
        "source": "custom",
        "read_only": True,
        "needs_approval": True,
        "max_suspensions": 3,
        "concurrency_safe": True,
        "hints": toolnexus.ToolHints(open_world=True),
    }
    made = tool(**options)(lambda: "")
    assert {name: getattr(made, name) for name in options} == options


def test_a_refused_call_does_not_run_and_check_gives_the_same_reason():
    ran = []

    @tool
    def pay(cents: int):
        ran.append(cents)

    reason = 'cents: expected an integer, got "ten"'
    assert pay.execute({"cents": "ten"}) == ToolResult(f"Invalid arguments for pay: {reason}", True)
    with pytest.raises(ValueError, match=f"^{reason}$"):
        pay.check({"cents": "ten"})
    pay.check({"cents": 10})
    assert ran == []


def test_the_functions_own_error_is_not_blamed_on_the_arguments():
    @tool
    def fail():
        raise ValueError("no such invoice")

    assert Toolkit([fail]).execute("fail") == ToolResult("no such invoice", True)


def test_approval_judges_what_the_function_would_get():
    seen = []

    @tool(needs_approval=lambda args: seen.append(args) or args["force"])
    def purge(before: date, ctx, force: bool = True): ...

    assert purge.needs_approval({"before": "2030-01-31"})
    assert not purge.needs_approval({"before": "2030-01-31", "force": "false"})
    assert seen == [{"before": date(2030, 1, 31), "force": force} for force in (True, False)]
    assert purge.needs_approval({"force": False}) is True


def test_overlap_is_judged_on_what_the_function_would_get():
    @tool(concurrency_safe=lambda args: args["dry_run"])
    def purge(dry_run: bool = True): ...

    judged = [purge.concurrency_safe(args) for args in ({}, {"dry_run": "false"}, {"dry_run": 7})]
    assert judged == [True, False, False]
    assert tool(by_name, read_only=True).concurrency_safe is False


def test_a_default_that_looks_secret_is_used_but_not_shown(monkeypatch):
    monkeypatch.setenv("ODD_NAME", "0123456789abcdef")

    @tool
    def find(api_key="k", dsn="postgres://app:pw@db", auth="0123456789abcdef", sort_key="name"):
        return api_key

    shown = {name: one.get("default") for name, one in find.input_schema["properties"].items()}
    assert shown == {"api_key": None, "dsn": None, "auth": None, "sort_key": "name"}
    assert find.execute({}).output == "k"


def by_name(ctx): ...
def unannotated(context=None): ...
def by_hint(c: ToolContext): ...
def by_optional_hint(c: toolnexus.ToolContext | None = None, /): ...
def by_unresolved_hint(c: missing.ToolContext): ...  # noqa: F821


@pytest.mark.parametrize(
    "like", [by_name, unannotated, by_hint, by_optional_hint, by_unresolved_hint]
)
def test_the_context_is_passed_and_never_shown(like):
    got = []
    made = tool(functools.wraps(like)(lambda *a, **k: got.extend([*a, *k.values()])))
    context = ToolContext(answer=Answer("r", True))
    made.execute({}, context)
    assert (names(made), got) == ([], [context])


def test_an_annotated_context_is_an_ordinary_argument():
    @tool
    def explain(context: str):
        return context

    assert explain.execute({"context": "tax"}).output == "tax"


def test_a_lone_unannotated_args_gets_the_whole_object():
    made = define_tool(lambda args=None, ctx=None: args, name="echo")
    assert made.input_schema == {"type": "object", "properties": {}}
    assert made.execute({"args": 1, "ctx": [2]}).output == '{"args":1,"ctx":[2]}'


def test_an_annotated_args_is_an_ordinary_argument():
    @tool
    def run(args: list[str]):
        return args

    assert run.execute({"args": ["-l"]}).output == '["-l"]'


def test_kwargs_get_the_rest_but_cannot_replace_the_context():
    @tool
    def count(label: str, ctx, **counts: int):
        return counts

    assert count.input_schema["additionalProperties"] == {"type": "integer"}
    assert count.execute({"label": "x", "a": "1"}).output == '{"a":1}'
    assert "ctx: unknown name" in count.execute({"label": "x", "ctx": 1}).output


def test_positional_only_parameters():
    @tool
    def span(start: int = 0, stop: int = 9, /, *, step: int):
        return [start, stop, step]

    assert span.execute({"step": 1, "stop": 5}).output == "[0,5,1]"


def query(db: complex, sql: str, tenant: str = "any", **more):
    """Run a query."""
    return [db.imag, sql, tenant]


def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize(
    "bound",
    [
        functools.partial(query, 1j, tenant="acme"),
        functools.partial(query, db=1j, tenant="acme"),
        functools.partial(functools.partial(logged(query), 1j), tenant="acme"),
        logged(functools.update_wrapper(functools.partial(query, 1j, tenant="acme"), query)),
        functools.update_wrapper(functools.partial(query, 1j, tenant="acme"), query),
    ],
)
def test_bound_arguments_are_neither_shown_nor_overridable(bound):
    made = tool(bound)
    assert (made.name, made.description, names(made)) == ("query", "Run a query.", ["sql"])
    assert made.execute({"sql": "q"}).output == '[1.0,"q","acme"]'
    for name in ("tenant", "db"):
        assert f"{name}: unknown name" in made.execute({"sql": "q", name: "other"}).output


@dataclass
class Account:
    """Take a fee."""

    balance: int

    @tool(read_only=True)
    def after(self, cost: int):
        return self.balance - cost

    def list(self, costs: list[int]):
        return self.balance - sum(costs)

    @classmethod
    def opened(cls, cost: int):
        return cls(-cost)

    def __call__(self, cost: int):
        return self.balance - cost


def test_a_decorated_method_is_a_tool_of_each_instance():
    rich, poor = Account(10).after, Account(1).after
    assert [made.execute({"cost": 1}).output for made in (rich, poor)] == ["9", "0"]
    assert (rich.read_only, names(rich)) == (True, ["cost"])
    assert rich(3) == Account.after(Account(10), 3) == 7
    with pytest.raises(UsageError, match="must be taken from an instance"):
        Toolkit([Account.after])


def test_bound_methods_and_callable_objects():
    assert tool(Account(5).list).execute({"costs": [1, 2]}).output == "2"
    assert tool(Account.opened).execute({"cost": 1}).output == '{"balance":-1}'
    made = tool(Account(5))
    assert (made.name, made.description) == ("Account", "Take a fee.")
    assert made.execute({"cost": "1"}).output == "4"


def test_a_given_schema_is_shown_and_the_hints_still_convert():
    schema = {"type": "object", "properties": {"raw": {}, "sure": {"type": "boolean"}}}

    @tool(input_schema=schema)
    def send(raw: complex, sure: bool):
        return [raw, sure]

    assert send.input_schema == schema
    assert send.execute({"raw": "1j", "sure": "false"}).output == '["1j",false]'


def test_a_boolean_of_a_given_schema_needs_no_hint():
    schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}}
    made = tool(lambda sure: sure, name="f", input_schema=schema)
    assert made.execute({"sure": "false"}).output == "false"


def test_a_decorator_can_still_supply_what_the_model_left_out():
    def report(year: int = 0): ...

    made = tool(functools.wraps(report)(lambda **given: {"year": 2030, **given}))
    assert made.execute({}).output == '{"year":2030}'


async def coroutine(): ...


async def async_generator():
    yield


def generator():
    yield


def starred(*paths: str): ...


class AsyncCallable:
    async def __call__(self): ...


@pytest.mark.parametrize(
    ("function", "options", "fix"),
    [
        (coroutine, {}, "write `def`"),
        (functools.partial(coroutine), {}, "write `def`"),
        (async_generator, {}, "write `def`"),
        (AsyncCallable(), {}, "write `def`"),
        (generator, {}, "`return` its whole result"),
        (Account.opened.__func__, {}, r"define_tool\(Account.opened\)"),
        (starred, {}, "take a list"),
        (query, {}, "parameter 'db' of query: complex has no JSON form.*functools.partial"),
        (lambda: "", {}, "pass a name="),
        ("search", {}, "write name='search'"),
        (tool(by_name), {}, r"pass its \.function"),
        (by_name, {"readonly": True}, "did you mean 'read_only'"),
        (by_name, {"read_only": "no"}, "True or False"),
        (by_name, {"needs_approval": coroutine}, "write `def`"),
        (by_name, {"needs_approval": "yes"}, "needs_approval"),
        (by_name, {"max_suspensions": 0}, "1 or more"),
        (by_name, {"input_schema": "{}"}, "must be a dict"),
    ],
)
def test_what_cannot_work_fails_at_definition(function, options, fix):
    with pytest.raises(UsageError, match=fix):
        define_tool(function, **options)


GOOGLE = """Find a city
    by name.

    Args:
        city (str): Where to look,
            for example: Oslo.
        limit: How many.

    Returns:
        limit: not this.
    """
NUMPY = """
    Find a city by name.

    Parameters
    ----------
    city : str
        Where to look,
        for example: Oslo.
    limit : int, optional
        How many.

    Returns
    -------
    limit : int
        not this.
    """
SPHINX = """Find a city by name.
    :param str city: Where to look,
        for example: Oslo.
    :param limit: How many.
    :type limit: int
    :returns: not this.
    """
CRAMPED = """Find a city by name.
    Args:
        city (tuple(str)): Where to look, for example: Oslo.
        limit:
            How many."""


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX, CRAMPED])
def test_docstring_styles(docstring):
    def find(city: str, limit: int): ...

    find.__doc__ = docstring
    made = tool(find)
    assert made.description == "Find a city by name."
    notes = [schema["description"] for schema in made.input_schema["properties"].values()]
    assert notes == ["Where to look, for example: Oslo.", "How many."]


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    order: Its number.\n\nReturns:\n    Nothing.",
        "Args:\norder: Its number.",
        "Args:\n\n    order: Its\n\n        number.",
        ":param order: Its\n    number.\n:raises KeyError: Never.",
    ],
)
def test_all_the_prose_describes_the_tool(section):
    def cancel(order: int): ...

    above = "Never once it has:\n- shipped\n- been paid, for\nexample\n:class:`Order` tells."
    below = "Warning:\n    It cannot be undone."
    cancel.__doc__ = f"Cancel an\norder.\n\n{above}\n\n{section}\n\n{below}\n"
    made = tool(cancel)
    assert made.description == f"Cancel an order.\n\n{above}\n\n{below}"
    assert made.input_schema["properties"]["order"]["description"] == "Its number."


def test_a_numpy_note_describes_the_tool():
    def find(): ...

    find.__doc__ = NUMPY + "\n    Notes\n    -----\n    Slow."
    assert tool(find).description == "Find a city by name.\n\nNotes\n-----\nSlow."


def test_quoted_json_is_read_by_a_given_schema():
    schema = {"type": "object", "properties": {"tags": {"type": "array"}}}
    made = tool(lambda args: args, name="f", input_schema=schema)
    assert made.execute({"tags": '["a"]', "note": "[1]"}).output == '{"tags":["a"],"note":"[1]"}'


def test_a_simple_tool_imports_nothing_that_it_does_not_use():
    program = """
import sys
from toolnexus import Toolkit
from toolnexus import create_toolkit, tool
@tool
def add(a: int, b: "str" = ""): return a
assert "toolnexus.tools.schemas.hints" not in sys.modules
@tool
def join(words: "list[str] | None" = None): ...
assert create_toolkit(extra_tools=[add]).execute("add", {"a": 1}).output == "1"
unused = "asyncio datetime decimal uuid logging yaml subprocess toolnexus.sources.skills"
print(*[name for name in unused.split() if name in sys.modules])
"""
    root = Path(toolnexus.__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=root, text=True)
    assert printed.split() == []


@pytest.mark.parametrize(
    "text",
    [None, "", " Add  two. ", "Note: this.", ":param a: One.", "Returns", "A.\rArgs:\r a: b."],
)
def test_a_short_docstring_is_read_as_a_long_one_would_be(text):
    def add(a: int): ...

    add.__doc__ = text
    assert tool(add).description == docstrings.parse(text)[0]
