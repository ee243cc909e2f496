"""A rule's tag, and the score that it gives a run for each version of a port."""

import json

import pytest

from conformance import causes, check
from conformance.cli import main
from conformance.rules import load_rules, score_of

from .helpers import echo, fake, run, statuses, write_cases


def rules(folder, *tags):
    (folder / "README.md").write_text("")
    lines = [f"- **A-{n}** ({tag}) Text." for n, tag in enumerate(tags, 1)]
    (folder / "page.md").write_text("\n".join(["# Page", *lines]), "utf-8")
    return load_rules(folder)


@pytest.mark.parametrize(
    ("tags", "port", "contract", "score"),
    [
        (["contract §8 Hooks, since 0.21"], "js", "0.21", "contract"),
        (["contract §8 Hooks, since 0.21"], "js", "0.20", "newer"),
        (["contract §7F.1, since 0.9"], "js", "0.16", "contract"),
        (["contract §8, since 0.16", "contract §8, since 0.24"], "js", "0.23", "newer"),
        (["contract §8, since 0.16", "split, as in JS"], "js", "0.16", "split"),
        (["contract §8, since 0.24", "split"], "js", "0.16", "newer"),
        (["contract §8, since 0.24", "safety, contradicts §4"], "js", "0.16", "safety"),
        (["safety", "extension"], "js", "0.28", "extension"),
        (["contract §10, since 0.16, only for Go and Rust"], "rust", "0.23", "contract"),
        (["contract §10, since 0.16, only for Go and Rust"], "js", "0.23", "split"),
    ],
)
def test_the_score_of_a_run(tmp_path, tags, port, contract, score):
    assert score_of(rules(tmp_path, *tags), port, contract) == score


@pytest.mark.parametrize(
    "tag",
    [
        "ruling",
        "contract",
        "contract §8",
        "contract, since 0.16",
        "safety, since 0.16",
        "split, JS",
    ],
)
def test_a_tag_that_says_too_little_is_refused(tmp_path, tag):
    with pytest.raises(ValueError, match=r"the tag of A-1 .* write one like"):
        rules(tmp_path, tag)


def test_a_rule_is_left_only_for_one_that_admits_it(tmp_path):
    left = "contract §4, since 0.16, left for A-2"
    assert not any(check.unexplained(rules(tmp_path, left, "safety, contradicts §4")))
    assert any(check.unexplained(rules(tmp_path, left, "safety")))


@pytest.fixture
def old_and_new(tmp_path):
    """A pass of a rule of 0.16, and a failure of a rule of 0.24."""
    return "--cases", write_cases(tmp_path, echo("old", "a", "a"), echo("new", "b", "c", "CALL-6"))


@pytest.mark.parametrize(
    ("version", "flags", "score"),
    [
        ("0.23.9", (), "newer"),
        ("0.24.0-rc1", (), "contract"),
        ("0.1.0", (), "contract"),
        ("0.23.9", ("--contract", "0.24"), "contract"),
        ("0.1.0", ("--contract", "0.16.2"), "newer"),
    ],
)
def test_a_port_is_scored_on_its_own_version(tmp_path, old_and_new, version, flags, score):
    _, results = run(tmp_path, *old_and_new, "--driver", fake(version), *flags)
    assert [result["score"] for result in results.values()] == ["contract", score]


def test_one_score_can_be_chosen(tmp_path, old_and_new):
    status, results = run(tmp_path, *old_and_new, "--driver", fake("0.23.0"), "--score", "contract")
    assert (status, list(results)) == (0, ["topic/old"])
    assert run(tmp_path, *old_and_new, "--driver", fake("0.24.0"), "--score", "contract")[0] == 1


def test_a_chosen_score_is_each_ports_own(tmp_path, old_and_new):
    drivers = ("--driver", fake("0.23.0"), "--driver", fake("0.24.0"))
    _, results = run(tmp_path, *old_and_new, *drivers, "--score", "contract")
    assert statuses(results) == ["passed", "not run"]
    older, newer = json.loads((tmp_path / "report.out").read_text())["ports"]
    assert (sum(older["scores"]["newer"].values()), newer["scores"]["contract"]["failed"]) == (0, 1)


def test_a_rule_that_we_leave_counts_against_us_and_excuses_nobody_else(tmp_path, capsys):
    cases = write_cases(tmp_path, echo("a", "a", "b", "TOOL-9"), echo("b", "b", "b", "TOOL-9"))
    assert statuses(run(tmp_path, "--cases", cases, "--driver", fake())[1]) == ["failed", "passed"]
    assert statuses(run(tmp_path, "--cases", cases)[1]) == ["known", "failed"]
    capsys.readouterr()
    assert main(["--rule", "TOOL-9"]) == 0
    assert "contract      0 of 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("port", "side"), [("js", "JS"), ("rust", "Rust"), ("python-async", "async Python")]
)
def test_no_split_rule_takes_the_side_of_a_port_that_does_otherwise(tmp_path, port, side):
    _, results = run(tmp_path, "--recorded", port, "--score", "split")
    rule_of = causes.deciding_rules(json.loads((tmp_path / "report.out").read_text()))
    strayed = [rule_of[id] for id, result in results.items() if result["differences"]]
    assert strayed
    # A rule that names no side says that all three of these ports follow it.
    assert [rule["id"] for rule in strayed if side in (rule["follows"] or side)] == []
