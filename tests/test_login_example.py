"""The README's first command, against a script and, if asked for, against a real model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolnexus.testing import ScriptedModel, call

MODEL_URL = os.environ.get("TOOLNEXUS_TEST_MODEL_URL")
everywhere = pytest.mark.parametrize(
    "flags",
    [
        ["--style", s, *mode]
        for s in ("openai", "anthropic", "responses")
        for mode in ([], ["--stream"])
    ],
    ids=" ".join,
)


def login(*flags):
    command = [sys.executable, "-S", "-m", "examples.login", *flags]
    output = subprocess.check_output(command, cwd=Path(__file__).parent.parent, text=True)
    assert "paused:  Log in to see your invoices <https://billing.example/login>" in output
    assert "tool:    check_billing -> invoice #4821: paid" in output
    return output.splitlines()[-1]


def test_with_nothing_installed():
    assert login() == "done:    Your invoice #4821 is paid."


@everywhere
def test_with_an_endpoint(flags):
    with ScriptedModel([call("check_billing", {}), "Paid."]).serve() as url:
        assert login("--base-url", url, *flags) == "done:    Paid."


@everywhere
@pytest.mark.skipif(not MODEL_URL, reason="set TOOLNEXUS_TEST_MODEL_URL to a model's base URL")
def test_with_a_real_model(flags):
    model = os.environ.get("TOOLNEXUS_TEST_MODEL", "local")
    last = login("--base-url", MODEL_URL, "--model", model, "--params", '{"temperature":0}', *flags)
    assert last.startswith("done:")
