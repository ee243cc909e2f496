"""The folders are layers, and imports go one way."""

import ast
import sys
from configparser import ConfigParser
from importlib.util import resolve_name
from pathlib import Path

import pytest

import toolnexus

ROOT = Path(toolnexus.__file__).parent
MODULES = sorted(ROOT.rglob("*.py"))

SHARED = {"adapters", "checks", "clock", "content", "errors", "jsontext", "locks", "outputs"}
SHARED |= {"options", "relay", "suspension", "types", "version"}
MAY_IMPORT = {
    **{name: set() for name in SHARED},
    "state": set(),
    "transport": set(),
    "providers": {"transport"},
    "stores": {"state"},
    "sources": {"transport", "toolkit"},
    "toolkit": {"sources"},
    "loop": {"state", "toolkit"},
    "client": {"loop", "providers", "state", "stores", "toolkit"},
    "agents": {"client", "loop", "state", "stores", "toolkit"},
    "testing": {"client", "providers", "stores"},
    "cli": {"client", "sources", "stores", "toolkit"},
    "__main__": {"cli"},
}


def run_time_imports(node):
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        stem = "." * node.level + (node.module + "." if node.module else "")
        yield from (stem + alias.name for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from run_time_imports(child)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(ROOT)))
def test_imports(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    package = ".".join(["toolnexus", *parts[:-1]])
    for name in run_time_imports(ast.parse(path.read_text())):
        if not name.startswith("."):
            top = name.partition(".")[0]
            assert top not in ("toolnexus", "asyncio")
            if sys.version_info >= (3, 10):
                assert top in sys.stdlib_module_names | {"psycopg", "requests", "urllib3", "yaml"}
        elif parts != ("__init__",):
            layer = resolve_name(name, package).split(".")[1]
            assert layer in {parts[0], *SHARED, *MAY_IMPORT[parts[0]]}, f"{name} breaks the layers"


def test_every_public_name_loads_and_is_typed():
    stub = ast.walk(ast.parse((ROOT / "__init__.pyi").read_text()))
    assert sorted(n.asname for n in stub if getattr(n, "asname", None)) == dir(toolnexus)
    assert all(hasattr(toolnexus, name) for name in dir(toolnexus))


def test_the_wheel_lists_every_package():
    config = ConfigParser()
    config.read(ROOT.parent / "setup.cfg")
    folders = {".".join(path.parent.relative_to(ROOT.parent).parts) for path in MODULES}
    assert folders <= set(config["options"]["packages"].split())
