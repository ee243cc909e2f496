"""Choosing cases, and the terminal and JUnit reports."""

import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from conformance.cli import main
from conformance.version import VERSION

from .helpers import ROOT, echo, fake, run, statuses, write_cases


def listed(capsys, *flags):
    assert main(["--list", *flags]) == 0
    return [line.split()[0] for line in capsys.readouterr().out.splitlines()]


def test_cases_are_chosen_by_id_and_by_rule(capsys):
    assert len(listed(capsys, "--case", "halt/login")) == 4
    assert listed(capsys, "--case", "*/anthropic/run", "--rule", "wait-4") == [
        "wait/no-answer/anthropic/run"
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--case nothing", "matches no case"),
        ("--port cobol", "no port 'cobol'"),
        ("--port js=no/such/folder", "does not exist"),
        ("--port js --port rust --known x", "name one port"),
        ("--recorded cobol", "there is no record cobol"),
        ("--score parity", "there are contract, newer"),
        ("--contract 1.0", "from 0.16 to"),
        ("--contract 0.2", "from 0.16 to"),
        ("--diff js cobol", "no such port"),
        ("--jobs 0", "above 0"),
        ("--timeout inf", "at most"),
        ("--recorded js --record", "needs a port to run"),
    ],
)
def test_a_wrong_command_line_is_refused(capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        main(flags.split())
    assert message in capsys.readouterr().err


def test_the_walk_through_gives_the_failure_that_it_shows(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/conformance.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1])
    causes, in_full = re.findall(r"```text\n(.*?)```", page, re.S)
    assert main(["--driver", shlex.join([sys.executable, "driver.py"])]) == 1
    out = capsys.readouterr().out
    assert out.startswith(causes)
    assert main(shlex.split(re.search(r"in full: python3 -m conformance (.*)", out)[1])) == 1
    out = capsys.readouterr().out
    assert in_full in out
    assert out.endswith("0 passed, 1 failed\n")


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"toolnexus-conformance {VERSION}\n"


def test_fail_fast_leaves_the_rest_not_run(tmp_path):
    cases = write_cases(tmp_path, echo("a", "a", "b"), echo("b", "b", "b"))
    status, results = run(tmp_path, "--cases", cases, "--driver", fake(), "-x")
    assert (status, statuses(results)) == (1, ["failed", "not run"])


def test_junit_is_well_formed_whatever_a_port_says(tmp_path):
    cases = [echo("a", "a", "a"), echo("b", "]]><x>\0\ud800\ufffe", ""), echo("c", "decline", "")]
    flags = ("--cases", write_cases(tmp_path, *cases), "--junit", tmp_path / "new/junit.xml")
    run(tmp_path, *flags, "--driver", fake())
    suite = ElementTree.parse(tmp_path / "new/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "]]><x>" in suite.find("testcase/failure").text


def test_the_runner_needs_neither_the_port_nor_a_package():
    code = (
        "import sys; from conformance.cli import main; "
        "assert main(['--case', 'halt/login']) == 0; assert 'toolnexus' not in sys.modules"
    )
    subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, check=True)
