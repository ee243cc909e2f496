"""A program loads only the features that it uses, and no failure waits for an import."""

import os
import subprocess
import sys

import pytest

from .test_docs import ROOT, blocks_of


def printed_by(program, folder):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=60)


def test_the_readme_example_loads_no_feature_that_it_does_not_use(tmp_path):
    example = blocks_of(ROOT / "README.md")[0]
    loaded = printed_by(example + "import sys; print(*sys.modules)", tmp_path).split()
    unused = """
        agents base.answering base.events base.protocols client.metric_events client.streaming
        dialects.anthropic dialects.matching dialects.parts durable.conversation durable.handoff
        durable.nesting durable.restart loop.approvals loop.batches loop.before_tool loop.hooks
        loop.inline models.editing models.repairs models.streams run.account
        run.fields sources.mcp sources.merging sources.skills stores.memory testing.streams
        tools.schemas.hints transport.proxies
    """.split()  # noqa: SIM905
    for name in unused:
        path = ROOT.joinpath("toolnexus", *name.split("."))
        assert path.is_dir() or path.with_suffix(".py").exists()
    assert "toolnexus.durable.claim" in loaded
    assert [name for name in unused if f"toolnexus.{name}" in loaded] == []


def test_a_client_with_its_own_transport_needs_no_ssl(tmp_path):
    program = """
import sys, types
sys.modules["ssl"] = None
from toolnexus import create_client
own = types.SimpleNamespace(request=print)
print(create_client(base_url="https://a.example", model="m", http_transport=own).model)
"""
    assert printed_by(program, tmp_path) == "m\n"


# It imports as little as it can, since a module that it loads would hide a late import of ours.
NO_DESCRIPTORS = """
import contextlib, os, resource, threading
from toolnexus import SQLiteRunStore, Toolkit, ToolnexusError, create_client, tool
from toolnexus.testing import ScriptedModel, call

held = []

def use_up_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.suppress(OSError):
        while True:
            held.append(os.open(os.devnull, os.O_RDONLY))

def free_descriptors(failure=None):
    while held:
        os.close(held.pop())

def fail(error):
    raise error

def run(work, **options):
    def pay():
        use_up_descriptors()
        return work()
    client = ScriptedModel([call("pay"), "ok"]).client()
    print(client.run("?", Toolkit([tool(pay)]), **options).tool_calls[0]["output"])

def ask(**options):
    with ScriptedModel(["ok"]).serve() as url:
        client = create_client(base_url=url, model="m", retry_base_ms=0, **options)
        use_up_descriptors()
        try:
            print(client.run("?").text)
        finally:
            free_descriptors()

try:
    {}
except ToolnexusError as error:
    calls = error.result.tool_calls if error.result else []
    print(type(error).__name__, *[made["output"] for made in calls])
"""


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("run(lambda: {'n': float('nan')})", '{"n":null}'),
        ("run(lambda: iter([1, 2]))", "[1,2]"),
        ("run(lambda: fail(ValueError('card declined')))", "card declined"),
        ("run(lambda: fail(ValueError('password=hunter2')))", "password=«redacted»"),
        ("run(lambda: open(os.devnull))", "[Errno 24] Too many open files: '/dev/null'"),
        (
            "run(lambda: fail(TimeoutError('slow')))",
            "slow\nWhether the call's side effects happened is unknown. "
            "Do not re-run it automatically; check first.",
        ),
        ("stop = threading.Event(); run(lambda: stop.set() or 7, cancel=stop)", "RunCancelled 7"),
        ("runs = SQLiteRunStore('r.db'); use_up_descriptors(); runs.load('a')", "StoreError"),
        ("ask()", "NetworkError"),
        ("ask(fallback_models=['spare'])", "NetworkError"),
        ("ask(on_error=free_descriptors)", "ok"),
    ],
)
def test_results_and_errors_are_whole_when_no_file_can_be_opened(code, wanted, tmp_path):
    assert printed_by(NO_DESCRIPTORS.format(code), tmp_path).strip() == wanted


@pytest.mark.parametrize("id", ["chat", None])
def test_a_failed_run_is_cleared_up_when_no_file_can_be_opened(id, tmp_path):
    lines = [
        "runs, stop = SQLiteRunStore('r.db'), threading.Event()",
        "pay = tool(lambda: use_up_descriptors() or stop.set() or 'paid', name='pay')",
        "client = ScriptedModel([call('pay')]).client(runs=runs)",
        "with contextlib.suppress(ToolnexusError):",
        f"    client.ask('?', Toolkit([pay]), id={id!r}, cancel=stop)",
        "free_descriptors()",
        "print(runs.unfinished(), [m['content'] for m in (client.store.get('chat') or [])[-1:]])",
    ]
    printed = printed_by(NO_DESCRIPTORS.format("\n    ".join(lines)), tmp_path)
    assert printed.strip() == ("[] ['paid']" if id else "[] []")


def test_a_failed_run_gives_up_its_lease_when_no_file_can_be_opened(tmp_path):
    lines = [
        "runs = SQLiteRunStore('r.db')",
        "hooks = {'around_tool': lambda event: fail(KeyError()) if held else None}",
        "client = ScriptedModel([[call('pay'), call('pay')]]).client(runs=runs, hooks=hooks)",
        "with contextlib.suppress(KeyError):",
        "    client.run('?', Toolkit([tool(use_up_descriptors, name='pay')]), run_id='a')",
        "free_descriptors()",
        "print([run.run_id for run in runs.stalled_runs()])",
    ]
    assert printed_by(NO_DESCRIPTORS.format("\n    ".join(lines)), tmp_path).strip() == "['a']"
