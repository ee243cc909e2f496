"""The list of causes that opens a report, and the comparison of two ports."""

import re

from conformance.cli import main

from .helpers import case, echo, fake, write_cases


def said(capsys, *flags):
    status = main([str(flag) for flag in flags])
    return status, capsys.readouterr().out


def cause_lines(out):
    return [" ".join(line.split()) for line in out.splitlines() if re.match(r" +\d+ runs?  ", line)]


def test_causes_come_first_and_worst_first(tmp_path, capsys):
    cases = write_cases(
        tmp_path,
        *(echo(f"safety{n}", f"s{n}", "x", "TOOL-8") for n in range(3)),
        echo("one", "a", "x", "HOOK-1"),
        *(echo(f"two{n}", f"t{n}", "x", "WAIT-3") for n in range(2)),
    )
    _, out = said(capsys, "--cases", cases, "--driver", fake())
    assert out.startswith("fake 1: 3 causes, worst first\ncontract: ")
    assert cause_lines(out) == [
        '2 runs WAIT-3 §10 Loop rule: value is "t0", wanted "x" [topic/two0]',
        '1 run HOOK-1 §8 Hooks: value is "a", wanted "x" [topic/one]',
        '3 runs TOOL-8 contradicts §4: value is "s0", wanted "x" [topic/safety0]',
    ]


def test_one_slip_that_breaks_several_rules_is_one_cause(tmp_path, capsys):
    cases = [echo(f"c{n}", "a", "x", f"METRIC-{n}") for n in (1, 2, 4)]
    path = write_cases(tmp_path, *cases, echo("other", "b", "x", "METRIC-2"))
    _, out = said(capsys, "--cases", path, "--driver", fake())
    assert [line.partition(" §")[0] for line in cause_lines(out)] == [
        "3 runs METRIC-1 +2",
        "1 run METRIC-2",
    ]


def test_long_values_are_shown_where_they_part(tmp_path, capsys):
    cases = write_cases(tmp_path, echo("a", f"{'x' * 500}cat{'x' * 500}", f"{'x' * 500}dog"))
    (line,) = cause_lines(said(capsys, "--cases", cases, "--driver", fake())[1])
    assert re.search("cat.*dog", line)
    assert len(line) < 120


def test_two_long_lists_are_shown_at_the_item_where_they_part(tmp_path, capsys):
    step = {
        "do": "sanitize",
        "text": "race",
        "expect": {"ran": [{"$oneOf": ["a", "another name"]}]},
    }
    cases = write_cases(tmp_path, case("a", steps=[step]))
    (line,) = cause_lines(said(capsys, "--cases", cases, "--driver", fake())[1])
    assert 'ran.1 is "b", wanted absent' in line


def test_a_known_difference_that_has_changed_shows_what_is_seen_now(tmp_path, capsys):
    flags = ("--cases", write_cases(tmp_path, echo("a", "a", "b")), "--known", tmp_path / "k.out")
    said(capsys, *flags, "--driver", fake(), "--record")
    (line,) = cause_lines(said(capsys, *flags, "--driver", fake("upper"))[1])
    assert 'not as recorded: value is "A", wanted "b"' in line


def test_a_new_driver_is_told_what_to_add(tmp_path, capsys):
    cases = write_cases(tmp_path, echo("a", "a", "a", "HOOK-1"))
    hint = "most of the contract is unsupported: lacks steps: sanitize (1)"
    assert hint in said(capsys, "--cases", cases, "--driver", fake("bare"))[1]
    assert "unsupported" not in said(capsys, "--cases", cases, "--driver", fake())[1]


def test_a_new_failure_is_not_lost_among_known_ones(tmp_path, capsys):
    cases = write_cases(tmp_path, echo("old", "1", "2", "HOOK-1"), echo("new", "a", "a"))
    flags = ("--cases", cases, "--known", tmp_path / "known.out")
    said(capsys, *flags, "--driver", fake(), "--record")
    (line,) = cause_lines(said(capsys, *flags, "--driver", fake("upper"))[1])
    assert line.endswith("[topic/new]")


def test_a_real_ports_causes_and_scores_fit_a_screen(capsys):
    _, out = said(capsys, "--recorded", "rust")
    assert len(out.splitlines()) <= 40
    rerun = re.search(r"in full: python3 -m conformance (.*)", out)[1]
    assert re.search(r"\n +wanted .*\n +seen ", said(capsys, *rerun.split())[1])


def two_ports(folder):
    cases = write_cases(
        folder,
        echo("both-pass", "1", "1"),
        echo("both-alike", "2", "3"),
        echo("first-breaks", "a", "A", "HOOK-1"),
        echo("second-breaks", "b", "b", "TOOL-8"),
        echo("both-unlike", "c", "d", "WAIT-3"),
    )
    return cases, fake("name=low"), fake("name=up", "upper")


def test_a_diff_shows_only_where_two_ports_part(tmp_path, capsys):
    cases, low, up = two_ports(tmp_path)
    flags = ("--cases", cases, "--driver", low, "--driver", up, "--diff", "low", "up")
    status, out = said(capsys, *flags)
    assert (status, "differ on 3 of the 5 runs" in out) == (1, True)
    assert [line.partition(" [")[0] for line in cause_lines(out)] == [
        '1 run HOOK-1 §8 Hooks, broken by low: value is "a" in low, "A" in up',
        '1 run TOOL-8 contradicts §4, not followed by up: value is "b" in low, "B" in up',
        '1 run WAIT-3 §10 Loop rule: value is "c" in low, "C" in up',
    ]


def test_a_diff_of_records_is_that_of_the_live_ports(tmp_path, capsys):
    cases, low, up = two_ports(tmp_path)
    live = said(capsys, "--cases", cases, "--driver", low, "--driver", up, "--diff", "low", "up")[1]
    for name, driver in ("low.out", low), ("up.out", up):
        said(capsys, "--cases", cases, "--driver", driver, "--known", tmp_path / name, "--record")
    _, out = said(capsys, "--cases", cases, "--diff", tmp_path / "low.out", tmp_path / "up.out")
    assert out == live.replace("(ran)", "(recorded)")
    assert said(capsys, "--cases", cases, "--diff", *[tmp_path / "up.out"] * 2)[0] == 0


def test_what_one_port_cannot_play_is_no_difference(tmp_path, capsys):
    cases, low, _ = two_ports(tmp_path)
    drivers = ("--driver", low, "--driver", fake("bare"))
    status, out = said(capsys, "--cases", cases, *drivers, "--diff", "low", "fake")
    assert status == 0
    assert "fake cannot play 5 runs that the other does: lacks steps: sanitize (5)" in out


def test_a_diff_with_a_port_that_is_missing_is_no_agreement(tmp_path, capsys):
    status, out = said(capsys, "--case", "values", "--diff", "rust", f"python={tmp_path}")
    assert (status, "has no toolnexus/ folder" in out) == (3, True)
