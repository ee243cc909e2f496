"""`define_tool`, also known as `@tool`."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, Callable, Generic, TypedDict, TypeVar, overload

from ..base.checks import check_blocking, check_names
from ..base.errors import UsageError
from ..base.types import JSONObject, JSONSchema, Tool, ToolContext, ToolHints, ToolResult
from ..tools.running import to_result
from ..tools.schemas.parameters import Parameters
from ..tools.schemas.shapes import Mismatch
from ..tools.toolkit import check_tool

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., object])


@dataclass(eq=False)
class FunctionTool(Tool, Generic[F]):
    """A tool that can still be called like the function that it was made from.

    Attributes:
        function: That function.
    """

    function: F = field(default=None, repr=False)  # type: ignore[assignment]

    if TYPE_CHECKING:

        @property
        def __call__(self) -> F: ...

        def __get__(self, instance: object, owner: type) -> FunctionTool[Callable[..., Any]]: ...

    else:

        def __call__(self, /, *args, **kwargs):
            return self.function(*args, **kwargs)


class _Options(TypedDict, total=False):
    name: str | None
    description: str | None
    input_schema: JSONSchema | None
    source: str
    read_only: bool
    needs_approval: bool | Callable[[JSONObject], bool | ToolResult]
    concurrency_safe: bool | Callable[[JSONObject], bool]
    hints: ToolHints | None
    max_suspensions: int


@overload
def define_tool(fn: F, **options: Unpack[_Options]) -> FunctionTool[F]: ...
@overload
def define_tool(fn: None = None, **options: Unpack[_Options]) -> Callable[[F], FunctionTool[F]]: ...
def define_tool(fn: Any = None, **options: Any) -> object:
    """Make a tool of a function: as `@tool`, as `@tool(...)` or as `define_tool(fn, ...)`.

    The function's hints and docstring give the schema. Each call's arguments are checked and
    converted before it runs, and the model is told what did not fit. A parameter named `ctx`
    gets the call's `ToolContext`. The model reads a returned string as it is, and any other value
    as JSON.

    Args:
        fn: A function, a method, a `functools.partial` or an object with `__call__`.
        **options: Any of the following.
        name: 1 to 64 letters, digits, "_" and "-". The default is the function's name.
        description: What the model is told that it does. The default is from the docstring.
        input_schema: A JSON Schema to show the model in place of the one from the hints. It is not
            enforced, but hints that have a JSON form still check and convert.
        source: The tool's label in metrics; "native" by default.
        read_only: Whether a call changes nothing, so that it may run again after a crash.
        needs_approval: Whether the host is asked before a call runs. It may be a function, which
            gets the converted arguments as one dict, with the defaults filled in. That may return
            `pending(...)`, to word the request itself.
        concurrency_safe: Whether a call may run on another thread, beside its safe neighbours.
            It may be a function too, which gets the same dict.
        hints: A `ToolHints`, for a `before_tool` hook to judge by.
        max_suspensions: How many times one call may pause; 1 by default.

    Returns:
        The tool, which can still be called like the function. Without `fn`, a decorator.

    Raises:
        UsageError: An option is wrong, a hint has no JSON form, or the function is async or a
            generator.
    """
    return partial(_define, **options) if fn is None else _define(fn, **options)


tool = define_tool


def _define(fn: Callable[..., object], /, **options: Any) -> object:
    check_names(options, _Options.__annotations__, "tool option")
    if isinstance(fn, str):
        raise UsageError(f"the first argument is the function; write name={fn!r}")
    check_blocking(fn, f"tool {options.get('name') or getattr(fn, '__name__', fn)!r}")
    parameters = Parameters(fn, options.get("input_schema"))
    options = {"source": "native", **options, "input_schema": parameters.schema}
    for key, default in (("name", parameters.name), ("description", parameters.description)):
        options[key] = default if options.get(key) is None else options[key]
    name = options["name"]
    if any(map(inspect.isgeneratorfunction, (fn, type(fn).__call__))):
        raise UsageError(f"tool {name!r} is a generator: `return` its whole result, not `yield`")

    def build(function: F) -> FunctionTool[F]:
        def execute(args: JSONObject | None = None, ctx: ToolContext | None = None) -> ToolResult:
            try:
                values = parameters.convert(args or {})
            except Mismatch as mismatch:
                return ToolResult(f"Invalid arguments for {name}: {mismatch}", True)
            return to_result(parameters.call(function, values, ctx))

        made = FunctionTool(**options, execute=execute, check=parameters.convert, function=function)
        check_tool(made)
        if callable(made.needs_approval) or callable(made.concurrency_safe):
            from .rules import convert_for_rules

            convert_for_rules(made, parameters)
        update_wrapper(made, function, updated=())
        return made

    made = build(fn)  # A method is built once here too, so that a wrong option fails at once.
    if not parameters.needs_instance:
        return made
    from ..tools.schemas.callables import Method

    return Method(fn, build)
