"""The runner survives any driver, and tells it nothing that it should not know."""

import pytest

from .helpers import case, echo, fake, run, statuses, write_cases


@pytest.mark.parametrize(
    ("text", "message", "detail"),
    [
        ("crash", "exited before its reply", "out of cheese"),
        ("hang", "sent no reply in time", "waited 1 s"),
        ("junk", "is not JSON", "Listening on"),
        ("flood", "is over 33554432 bytes", "xxx"),
        ("deep", "nested too deeply", ""),
        ("seq", "wrong seq", ""),
        ("shape", "$.trace must be of type array", ""),
    ],
)
def test_a_misbehaving_driver_fails_that_case_alone(tmp_path, capsys, text, message, detail):
    cases = write_cases(tmp_path, echo("a", "a", "a"), echo("b", text, text), echo("c", "c", "c"))
    timeout = 1 if text == "hang" else 10
    flags = ("--cases", cases, "--driver", fake(), "--jobs", 1, "--timeout", timeout)
    status, results = run(tmp_path, *flags)
    assert (status, statuses(results)) == (1, ["passed", "failed", "passed"])
    assert message in results["topic/b"]["differences"][0]["seen"]
    assert detail in results["topic/b"]["reason"]
    assert "\x1b" not in capsys.readouterr().out


def test_a_reply_at_the_depth_limit_is_compared_and_reported(tmp_path):
    brackets = '[{\\"' * 300  # text is no nesting
    cases = write_cases(tmp_path, echo("a", "deepest allowed", 1), echo("b", brackets, brackets))
    reports = ("--html", tmp_path / "r.html", "--junit", tmp_path / "r.xml")
    _, results = run(tmp_path, "--cases", cases, "--driver", fake(), *reports)
    assert statuses(results) == ["failed", "passed"]
    assert results["topic/a"]["differences"][0]["path"] == "value"


def test_a_driver_that_stops_reading_cannot_block_the_runner(tmp_path):
    steps = [{"do": "sanitize", "text": "deaf"}, *echo("", "x" * 10**6, "")["steps"]]
    cases = write_cases(tmp_path, case("a", steps=steps))
    _, results = run(tmp_path, "--cases", cases, "--driver", fake(), "--timeout", 1)
    assert "no reply in time" in results["topic/a"]["differences"][0]["seen"]


def test_a_missing_driver_fails_every_case_and_says_so_once(tmp_path, capsys):
    status, results = run(tmp_path, "--case", "values", "--driver", tmp_path / "absent")
    assert (status, set(statuses(results))) == (1, {"failed"})
    assert capsys.readouterr().out.count("cannot start") == 1


def test_a_port_that_is_not_installed_is_not_run(tmp_path):
    status, results = run(tmp_path, "--case", "values", "--port", f"python={tmp_path}")
    assert (status, set(statuses(results))) == (3, {"not run"})


def test_what_a_driver_lacks_is_neither_passed_nor_failed(tmp_path):
    cases = write_cases(
        tmp_path,
        case("step", steps=[{"do": "metrics", "expect": {"value": ""}}]),
        echo("declined", "decline", "decline"),
        {**echo("extra", "a", "a"), "requires": ["skills"]},
    )
    status, results = run(tmp_path, "--cases", cases, "--driver", fake())
    assert (status, statuses(results)) == (0, ["unsupported", "unsupported", "not run"])
    assert results["topic/step"]["reason"] == "lacks steps: metrics"


def test_a_driver_gets_no_expectation_key_or_proxy(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "GEMINI_API_KEY", "https_proxy"):
        monkeypatch.setenv(name, "real-value")
    cases = write_cases(
        tmp_path,
        echo("env", "env", {"$lacks": "real-value"}),
        echo(
            "message", "message", {"seq": {"$any": "number"}, "do": "sanitize", "text": "message"}
        ),
    )
    assert statuses(run(tmp_path, "--cases", cases, "--driver", fake())[1]) == ["passed"] * 2
