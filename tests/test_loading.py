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
        loop.inline models.editing models.repairs models.retry models.streams run.fields
        sources.mcp sources.skills stores.memory tools.schemas.hints transport.proxies
    """.split()  # noqa: SIM905
    for name in unused:
        path = ROOT.joinpath("toolnexus", *name.split("."))
        assert path.is_dir() or path.with_suffix(".py").exists()
    assert "toolnexus.durable.claim" in loaded
    assert [name for name in unused if f"toolnexus.{name}" in loaded] == []


NO_DESCRIPTORS = """
import contextlib, os, resource, signal, socket, threading
from toolnexus import SQLiteRunStore, StdlibTransport, Toolkit, ToolnexusError, tool
from toolnexus.base.clock import Deadline
from toolnexus.testing import ScriptedModel, call

def use_up_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.suppress(OSError):
        while True:
            os.open(os.devnull, os.O_RDONLY)

def run(work, **options):
    def pay():
        use_up_descriptors()
        return work()
    return ScriptedModel([call("pay"), "ok"]).client().run("?", Toolkit([tool(pay)]), **options)

try:
    {}
except ToolnexusError as error:
    print(type(error).__name__, error.result and error.result.tool_calls[0]["output"])
"""


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("print(run(lambda: {'n': float('nan')}).tool_calls[0]['output'])", '{"n":null}'),
        ("print(run(lambda: iter([1, 2])).tool_calls[0]['output'])", "[1,2]"),
        ("stop = threading.Event(); run(lambda: stop.set() or 7, cancel=stop)", "RunCancelled 7"),
        ("runs = SQLiteRunStore('r.db'); use_up_descriptors(); runs.load('a')", "StoreError None"),
        (
            "server = socket.create_server(('127.0.0.1', 0)); use_up_descriptors(); "
            "url = 'http://%s:%d' % server.getsockname(); "
            "StdlibTransport().request('GET', url, {}, [], Deadline(), 1)",
            "NetworkError None",
        ),
    ],
)
def test_results_and_errors_are_whole_when_no_file_can_be_opened(code, wanted, tmp_path):
    assert printed_by(NO_DESCRIPTORS.format(code), tmp_path).strip() == wanted
