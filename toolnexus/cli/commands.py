"""The commands. Each takes the parsed flags and returns an exit code."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import closing

from .. import RunStore, RunSummary
from ..base.answering import answer_declined
from ..base.errors import AlreadyAnswered, UnknownRequest, UsageError
from ..base.types import Answer, JSONObject, Request
from . import review, screen
from .arguments import PROGRAM, Exit
from .asking import ask
from .saved import Saved
from .session import Session
from .setup import TOKEN_OWNER, Setup


def run(args: Namespace) -> int:
    """Answer one prompt, or chat."""
    setup, words = Setup.here().with_flags(args), args.prompt or ["-"]
    is_chat = not args.prompt and screen.at_terminal()
    prompt = " ".join(words)
    if not is_chat and words[-1] == "-":
        prompt = "\n\n".join(filter(None, (" ".join(words[:-1]), _read_stdin())))
    if not is_chat and not prompt.strip():
        raise UsageError("the prompt is empty; give it as an argument or on stdin")
    if is_chat and args.run_id is not None:
        raise UsageError("--run-id names one run, so it needs a prompt")
    with closing(Session(setup, Saved(args.db), args.json)) as session:
        return session.chat() if is_chat else session.run(prompt, run_id=args.run_id)


def tools(args: Namespace) -> int:
    """List the tools that a run would have."""
    with Setup.here().with_flags(args).toolkit() as toolkit:
        found, failed = toolkit.tools(), toolkit.mcp_failures()
    if args.json:
        fields = ("name", "source", "description", "input_schema", "read_only", "needs_approval")
        screen.out_json([{name: getattr(tool, name) for name in fields} for tool in found])
    elif found:
        width = max(len(tool.name) for tool in found)
        for tool in found:
            start = (
                f"{tool.name:{width}}  {tool.source:7}  {'asks' if tool.needs_approval else '':4}"
            )
            screen.out(f"{start}  {screen.brief(tool.description, max(30, 83 - width))}")
    elif not failed:
        screen.note("No tools. Add some with --mcp, --skills or --builtins.")
    return Exit.FAILED if failed else Exit.DONE


def pending(args: Namespace) -> int:
    """List the open requests and the stalled runs."""
    runs = Saved(args.db).runs
    waiting, stalled = runs.open_requests(), [run.run_id for run in runs.stalled_runs()]
    if args.json:
        requests = [{"run_id": one.run_id, **one.request.to_dict()} for one in waiting]
        screen.out_json({"requests": requests, "stalled": stalled})
        return Exit.DONE
    for one in waiting:
        _list_request(one.request)
    for run_id in stalled:
        screen.out(f"{run_id}  stalled")
    if not waiting and not stalled:
        screen.note("Nothing is waiting.")
    return Exit.DONE


def _list_request(request: Request) -> None:
    """One line, with every argument in full: `resume --approve` shows none of them again."""
    args = review.arguments_of(request) if request.kind == "approval" else {}
    prompt = screen.one_line(f"{request.prompt} {request.url or ''}")
    line = f"{request.id}  {request.kind}  {prompt} {screen.exact(args) if args else ''}".rstrip()
    screen.out(line)
    if sys.stdout.isatty():
        for page in review.recap(f"{request.id} {prompt}", args, [line]):
            screen.out("\n".join(page))


def resume(args: Namespace) -> int:
    """Answer a request, or take over a stalled run, and go on with the flags that it had."""
    saved = Saved(args.db)
    is_answered = args.approve or args.decline or args.data is not None
    if is_answered and not args.id:
        raise UsageError(f"name the request that you are answering; `{PROGRAM} pending` lists them")
    halted = _find_run(saved.runs, args.id)
    setup = (saved.setup_of(halted.run_id) or Setup.here()).with_flags(args)
    request = _find_request(halted, args.id)
    if args.decline and not request:
        raise AlreadyAnswered(f"{args.id} has been answered already, so it cannot be declined")
    if request and is_answered and request.id != args.id:
        raise UsageError(f"answer a request by its own id, such as {request.id}")
    if request and not is_answered and not screen.at_terminal():
        raise UsageError("there is no terminal to ask at; pass --approve, --decline or --data")
    answers = [_flagged_answer(request, args)] if request and is_answered else []
    with closing(Session(setup, saved, args.json)) as session:
        try:
            answers = answers or ([ask(request)] if request else [])
        except EOFError:
            screen.note("")
            return Exit.PENDING
        return session.resume(answers, halted.run_id)


def logout(args: Namespace) -> int:
    """Delete the stored login to an MCP server."""
    from .. import FileTokenStore, forget_mcp_login

    had_one = forget_mcp_login(args.mcp, args.server, TOKEN_OWNER, token_store=FileTokenStore())
    if args.json:
        screen.out_json({"deleted": had_one})
    else:
        screen.note("The login is deleted." if had_one else "There was no login.")
    return Exit.DONE


def _find_run(runs: RunStore, id: str | None) -> RunSummary:
    known = {id, *runs.find(id)} if id else set()
    found = [run for run in runs.unfinished() if not id or run.run_id in known]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"{len(found)} runs are waiting; `{PROGRAM} pending` lists them by id")
    if id and (len(known) > 1 or runs.load(id)):
        raise AlreadyAnswered(f"{id} has been answered already, and its run has ended")
    raise UnknownRequest(f"no run is waiting{f' on {id}' if id else ''}; is --db right?")


def _find_request(run: RunSummary, id: str | None) -> Request | None:
    """The open request that the id stands for. A stalled run needs none."""
    for request in run.requests:
        if id == request["id"] or (id in (None, run.run_id) and run.status == "pending"):
            return Request.from_dict(request)
    if run.status == "pending":
        raise AlreadyAnswered(f"{id} has been answered already; its run now waits on another")
    return None


def _flagged_answer(request: Request, args: Namespace) -> Answer:
    if args.decline:
        return answer_declined(request.id)
    if args.data is not None:
        return Answer(request.id, True, _json_object(args.data))
    if request.kind == "question" or (request.data or {}).get("schema", {}).get("required"):
        raise UsageError("this request asks for input; give it with --data, or pass --decline")
    return Answer(request.id, True)


def _json_object(flag: str) -> JSONObject:
    try:
        value = json.loads(_read_stdin() if flag == "-" else flag)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--data is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError('--data must be a JSON object, such as \'{"name": "Ada"}\'')
    return value


def _read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if sys.stdin else ""
    except UnicodeDecodeError:
        raise UsageError("stdin is not UTF-8 text") from None
