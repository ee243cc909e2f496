"""The API reference. It is read from the source, so it needs no extra and no certain Python."""

import ast
import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
MODULES = (
    "toolnexus",
    "toolnexus.agents",
    "toolnexus.testing",
    "toolnexus.testing.store_contract",
    "toolnexus.integrations.django",
    "toolnexus.integrations.otel",
)
SECTION = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises):\n((?:(?: {4}.*)?(?:\n|\Z))+)", re.M
)


@cache
def parse(module):
    """A module's tree, and the package that its relative imports start from."""
    path = ROOT.joinpath(*module.split("."))
    if not path.is_dir():
        return ast.parse(path.with_suffix(".py").read_bytes()), module.rpartition(".")[0]
    return ast.parse(max(path.glob("__init__.py*")).read_bytes()), module  # the stub, if any


def name_of(node):
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return getattr(node, "name", None) or getattr(target, "id", "")


def public_names(module):
    tree, package = parse(module)
    for node in tree.body:
        if name_of(node) == "__all__":
            return ast.literal_eval(node.value)
    if package == module:
        imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
        return [alias.asname for node in imports for alias in node.names if alias.asname]
    defined = [node for node in tree.body if isinstance(node, (ast.ClassDef, ast.FunctionDef))]
    return [node.name for node in defined if not node.name.startswith("_")]


def find(module, name):
    """Follow imports to a name's definition. Return its module and node, or None if not ours."""
    tree, package = parse(module)
    for node in reversed(tree.body):  # a function's overloads come before it
        if name_of(node) == name:
            return module, node
        if isinstance(node, ast.Assign) and name in map(
            ast.unparse, getattr(node.targets[0], "elts", ())
        ):
            return module, made_by(module, node.value)
        for alias in node.names if isinstance(node, ast.ImportFrom) and node.level else ():
            if (alias.asname or alias.name) == name:
                home = resolve_name("." * node.level + (node.module or ""), package)
                return find(home, alias.name)
    return None


def made_by(module, mapping):
    """The inner function behind each name of `a, b = map(maker, ...)`."""
    _, maker = find(module, mapping.args[0].id)
    return next(node for node in maker.body if isinstance(node, ast.FunctionDef))


def prose(node):
    """A Google-style docstring as Markdown."""

    def section(found):
        title, body = found[1], dedent(found[2]).strip()
        if title in ("Returns", "Yields"):
            return f"{title}: {' '.join(body.split())}\n\n"
        items = [" ".join(item.split()) for item in re.split(r"\n(?=\S)", body)]
        lines = [re.sub(r"^([\w*, ]+):", r"- `\1`:", item) for item in items]
        return f"{title}:\n\n" + "\n".join(lines) + "\n\n"

    return SECTION.sub(section, ast.get_docstring(node) or "").strip()


def signature(name, function):
    args, parts = function.args, []
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults

    def add(arg, default=None, stars=""):
        if arg.arg not in ("self", "cls", "unknown"):  # `**unknown` is there only to be refused
            parts.append(
                stars + ast.unparse(arg) + (f" = {ast.unparse(default)}" if default else "")
            )

    for arg, default in zip(positional, defaults):
        add(arg, default)
    if args.vararg:
        add(args.vararg, stars="*")
    elif args.kwonlyargs:
        parts.append("*")
    for arg, default in zip(args.kwonlyargs, args.kw_defaults):
        add(arg, default)
    if args.kwarg:
        add(args.kwarg, stars="**")
    is_shown = function.returns and function.name != "__init__"
    returns = f" -> {ast.unparse(function.returns)}" if is_shown else ""
    if any(
        ast.unparse(each).endswith(("property", "on_first_use")) for each in function.decorator_list
    ):
        return name + returns.replace(" ->", ":")
    line = f"{name}({', '.join(parts)}){returns}"
    if len(line) <= 100:
        return line
    return f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){returns}"


def members(module, node, public):
    """A class's fields and methods by name, with those of any base that has no entry of its own."""
    found = {}
    for base in map(ast.unparse, node.bases):
        if base not in public and (home := find(module, base)):
            found.update(members(*home, public) if isinstance(home[1], ast.ClassDef) else {})
    for member in node.body:
        name = name_of(member)
        if name == "__init__" or (name and not name.startswith("_")):
            # An override with no docstring keeps the contract of its base.
            is_bare = isinstance(member, ast.FunctionDef) and not ast.get_docstring(member)
            if name == "__init__" or not is_bare:
                found[name] = member
    return found


def public_bases(module, node, public):
    for base in map(ast.unparse, node.bases):
        if base in public:
            yield base
        elif (home := find(module, base)) and isinstance(home[1], ast.ClassDef):
            yield from public_bases(*home, public)
        elif base in ("TypedDict", "NamedTuple", "Protocol") or base.endswith(
            ("Error", "Exception")
        ):
            yield base


def code(text):
    return f"```text\n{text}\n```"


def entry(name, module, node, public):
    """The paragraphs about one name."""
    yield f"### `{name}`"
    if isinstance(node, ast.FunctionDef):
        yield from (code(signature(name, node)), prose(node))
    elif isinstance(node, ast.Assign) and (other := ast.unparse(node.value)) in public:
        yield f"Another name for [`{other}`](#{other.lower()})."
    elif not isinstance(node, ast.ClassDef):
        yield code(ast.unparse(node))
    else:
        found, bases = members(module, node, public), ", ".join(public_bases(module, node, public))
        fields = [each for each in found.values() if isinstance(each, ast.AnnAssign)]
        lines = [f"class {name}({bases})" if bases else f"class {name}"]
        lines += [f"    {ast.unparse(field)}" for field in fields]
        if init := found.pop("__init__", None):
            lines += ["", signature(name, init)]
        yield from (code("\n".join(lines)), prose(node))
        for key, method in found.items():
            if isinstance(method, ast.FunctionDef):
                yield from (f"#### `{name}.{key}`", code(signature(key, method)), prose(method))


def parts():
    public = {name for module in MODULES for name in public_names(module)}
    index, paragraphs, seen = ["| Module | Names |", "|---|---|"], [], []
    for module in MODULES:
        paragraphs.append(f"## `{module}`")
        links = []
        for name in sorted(public_names(module), key=lambda name: (name.lower(), name)):
            paragraphs += entry(name, *find(module, name), public)
            repeats = seen.count(name.lower())  # `Tool` and `tool` would share an anchor
            links.append(f"[{name}](#{name.lower()}{f'-{repeats}' if repeats else ''})")
            seen.append(name.lower())
        index.append(f"| `{module}` | {', '.join(links)} |")
    return {"index": "\n".join(index), "reference": "\n\n".join(filter(None, paragraphs))}
