"""The folders are layers, one file holds the state machine, and what is public is documented."""

import ast
import inspect
import re
import sys
from configparser import ConfigParser
from importlib.util import resolve_name
from pathlib import Path
from typing import Protocol

import pytest

import toolnexus
import toolnexus.agents
import toolnexus.testing

ROOT = Path(toolnexus.__file__).parent
MODULES = sorted(ROOT.rglob("*.py"))

PUBLIC = "the public names"  # what `from .. import name` gives
MAY_IMPORT = {
    "base": set(),
    "run": set(),
    "tools": set(),
    "stores": set(),
    "dialects": set(),
    "transport": set(),
    "loop": {"run", "tools"},
    "durable": {"loop", "run", "tools", "stores"},
    "models": {"dialects", "transport"},
    "sources": {"tools", "transport", "stores.tokens"},
    "client": {"run", "tools", "stores", "dialects", "transport", "loop", "durable", "models"},
    "agents": {PUBLIC, "client.nesting"},
    "cli": {PUBLIC},
    "testing": {PUBLIC},
    "integrations": {PUBLIC},
    "__main__": {"cli"},
}
# `Toolkit.create` is the other ports' name for `create_toolkit`, which it looks up when called.
EXCEPTIONS = {("tools/toolkit.py", "create_toolkit")}
OPTIONAL_PACKAGES = {"psycopg", "requests", "urllib3", "yaml", "typing_extensions"}
OPTIONAL_PACKAGES |= {"django", "opentelemetry", "_typeshed"}


def imports(tree):
    """All of them, those in functions and those for type checkers too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            stem = "." * node.level + (node.module + "." if node.module else "")
            yield from (stem + alias.name for alias in node.names)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("path", MODULES, ids=name_of)
def test_imports(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    package = ".".join(["toolnexus", *parts[:-1]])
    for name in imports(ast.parse(path.read_text())):
        if not name.startswith("."):
            top = name.partition(".")[0]
            assert top not in ("toolnexus", "asyncio")
            if sys.version_info >= (3, 10):
                assert top in sys.stdlib_module_names | OPTIONAL_PACKAGES
        elif parts != ("__init__",):
            target = resolve_name(name, package).split(".")[1:]
            reached = {PUBLIC} if target[0] in dir(toolnexus) else {target[0], ".".join(target[:2])}
            if (name_of(path), target[0]) not in EXCEPTIONS:
                assert reached & {"base", parts[0], *MAY_IMPORT[parts[0]]}, f"{name} breaks a layer"


@pytest.mark.parametrize("path", sorted(ROOT.glob("*/**/__init__.py")), ids=name_of)
def test_an_init_file_holds_a_docstring_and_exports(path):
    tree = ast.parse(path.read_text())
    assert ast.get_docstring(tree)
    for node in tree.body[1:]:
        assert isinstance(node, ast.ImportFrom) or ast.unparse(node).startswith("__all__ = ")


def keys_in(node):
    """The constant keys of a dict that is written out, or made by `dict` or given to `update`."""
    if isinstance(node, ast.Dict):
        return [getattr(key, "value", None) for key in node.keys]
    if isinstance(node, ast.Call) and re.search(r"\b(dict|update)$", ast.unparse(node.func)):
        return [keyword.arg for keyword in node.keywords]
    return []


def assigned_keys(tree):
    """The constant keys that the code puts into a dict that is already there."""
    for node in ast.walk(tree):
        is_call = isinstance(node, ast.Call)
        if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield getattr(node.slice, "value", None)
        elif is_call and re.search("setdefault|setitem", ast.unparse(node.func)):
            yield from (getattr(given, "value", None) for given in node.args)
        elif isinstance(node, ast.AugAssign) or (is_call and "update" in ast.unparse(node.func)):
            yield from (key for inner in ast.walk(node) for key in keys_in(inner))


def sets_a_state(source, may_make_one=False):
    tree = ast.parse(source)
    made = [] if may_make_one else [key for node in ast.walk(tree) for key in keys_in(node)]
    return any(key in ("state", "status") for key in [*made, *assigned_keys(tree)])


@pytest.mark.parametrize(
    "line",
    [
        'call["state"] = "done"',
        'x, run["status"] = 1, 2',
        'run.update({"status": "done"})',
        'run.update(status="done")',
        'call.update(dict(state="done"))',
        'call |= {"state": "done"}',
        'operator.setitem(call, "state", "done")',
    ],
)
def test_an_assignment_of_a_state_is_noticed(line):
    assert sets_a_state(line, may_make_one=True)


def test_a_copy_in_another_state_is_noticed():
    assert sets_a_state('run["calls"][0] = {**call, "state": "done"}')


MAKES_A_RECORD = ("run/record.py", "run/upgrade.py")
# In these the words mean something else, such as an HTTP status or OAuth's state.
HAS_ITS_OWN = ("dialects/responses.py", "models/retry.py", "client/metric_events.py")
HAS_ITS_OWN += ("sources/", "testing/")


def test_only_the_state_machine_assigns_a_state():
    found = [
        name_of(path)
        for path in MODULES
        if sets_a_state(path.read_text(), name_of(path).startswith(MAKES_A_RECORD + HAS_ITS_OWN))
    ]
    assert found == ["run/states.py"]


def test_nothing_suppresses_a_kind_of_error_that_a_signal_handler_may_raise():
    """`ignoring` is for those. Python runs no handler on the threads of the two exceptions."""
    on_other_threads = {"base/heartbeat.py", "loop/overlap.py"}
    broad = re.compile(r"suppress\(.*\b(Exception|OSError|RuntimeError|TimeoutError)\b")
    found = {name_of(path) for path in MODULES if broad.search(path.read_text())}
    assert {name for name in found if not name.startswith(("cli/", "testing/"))} == on_other_threads


def test_a_lock_that_is_not_re_entrant_serves_only_to_wake_a_thread():
    """On Python 3.9 a signal can leave any other held, and the next run would wait for good."""
    found = {name_of(path) for path in MODULES if re.search(r"\bLock\(\)", path.read_text())}
    assert found == {"agents/flag.py", "loop/overlap.py"}


def public_callables():
    for module in (toolnexus, toolnexus.agents, toolnexus.testing):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) or inspect.isclass(value):
                yield name, value
            for key, member in vars(value).items() if inspect.isclass(value) else ():
                member = getattr(member, "fget", getattr(member, "__func__", member))
                if inspect.isfunction(member) and not key.startswith("_"):
                    yield f"{name}.{key}", member


def test_every_public_name_has_a_docstring_that_names_its_parameters():
    undocumented = {}
    for name, value in public_callables():
        text = (
            vars(value).get("__doc__") or ""
            if inspect.isclass(value)
            else inspect.getdoc(value) or ""
        )
        takes_nothing = inspect.isclass(value) and (
            issubclass(value, (dict, Exception))
            or Protocol in value.__bases__
            or value is toolnexus.agents.Handle
        )
        try:
            parameters = [] if takes_nothing else inspect.signature(value).parameters
        except ValueError:  # an error class with no __init__ of its own
            parameters = []
        missing = [p for p in parameters if p not in ("self", "cls", "unknown") and p not in text]
        if not text or text.startswith(f"{name}(") or (missing and "**options" not in text):
            undocumented[name] = missing
    assert undocumented == {}


def test_every_public_name_loads_and_is_typed():
    stub = ast.walk(ast.parse((ROOT / "__init__.pyi").read_text()))
    assert sorted(n.asname for n in stub if getattr(n, "asname", None)) == dir(toolnexus)
    assert all(hasattr(toolnexus, name) for name in dir(toolnexus))


def test_the_wheel_lists_every_package():
    config = ConfigParser()
    config.read(ROOT.parent / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT.parent).parts) for path in MODULES}
    assert folders <= set(config["options"]["packages"].split())
