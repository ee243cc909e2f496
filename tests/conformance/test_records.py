"""Known differences are pinned, and go stale."""

import json

import pytest

from conformance import records
from conformance.cli import main
from conformance.version import VERSION

from .helpers import case, echo, fake, run, statuses, write_cases


@pytest.fixture
def known(tmp_path):
    """Flags for a driver that was recorded as passing one case, and as seeing "b" in another."""
    cases = write_cases(tmp_path, echo("same", "1", "1"), echo("differs", "b", "c"))
    flags = ("--cases", cases, "--known", tmp_path / "known.out")
    assert run(tmp_path, *flags, "--driver", fake(), "--record")[0] == 0
    return flags


def test_a_recorded_difference_fails_nothing_and_is_no_pass(tmp_path, known, capsys):
    status, results = run(tmp_path, *known, "--driver", fake())
    assert (status, statuses(results)) == (0, ["passed", "known"])
    assert capsys.readouterr().out.endswith("1 known\n1 passed, 0 failed\n")


def test_another_value_fails(tmp_path, known):
    status, results = run(tmp_path, *known, "--driver", fake("upper"))
    assert (status, statuses(results)) == (1, ["passed", "failed"])
    assert "differs in another way" in results["topic/differs"]["reason"]


def test_a_difference_that_is_gone_fails(tmp_path, known):
    write_cases(tmp_path, echo("differs", "b", "B"))
    run(tmp_path, *known, "--driver", fake(), "--record")
    status, results = run(tmp_path, *known, "--driver", fake("upper"))
    assert status == 1
    assert "is now passed" in results["topic/differs"]["reason"]


def test_a_driver_cannot_hide_a_case_by_dropping_its_feature(tmp_path, known):
    assert statuses(run(tmp_path, *known, "--driver", fake("bare"))[1]) == ["failed", "failed"]


def test_recording_one_case_keeps_the_others_and_the_notes(tmp_path, known):
    record = json.loads(known[3].read_text())
    record["results"]["topic/differs"]["reason"] = "on purpose"
    known[3].write_text(json.dumps(record))
    run(tmp_path, *known, "--driver", fake(), "--record", "--case", "topic/differs")
    results = records.read(known[3]).entries
    assert (len(results), results["topic/differs"]["reason"]) == (2, "on purpose")


def test_a_missing_record_says_how_to_make_it_and_a_new_one_where_it_is(tmp_path, known, capsys):
    known[3].unlink()
    with pytest.raises(SystemExit, match="2"):
        main([*map(str, known), "--driver", fake()])
    assert f"there is no record {known[3]}; --record writes one" in capsys.readouterr().err
    run(tmp_path, *known, "--driver", fake(), "--record")
    assert capsys.readouterr().err == f"Wrote {known[3]}\n"


def test_a_record_is_shown_as_recorded(tmp_path, known, capsys):
    capsys.readouterr()
    _, results = run(tmp_path, *known[:2], "--recorded", known[3])
    assert statuses(results) == ["passed", "known"]
    assert "fake 1 (recorded)" in capsys.readouterr().out


@pytest.mark.parametrize(
    "entry",
    [[], {"case": "", "status": "fine"}, {"case": "", "status": "known", "differences": [1]}],
)
def test_a_damaged_record_is_refused_and_left_alone(tmp_path, known, capsys, entry):
    text = json.dumps({"port": "a", "version": "1", "suite": "1", "results": {"x": entry}})
    known[3].write_text(text)
    with pytest.raises(SystemExit, match="2"):
        main([*map(str, known), "--driver", fake(), "--record"])
    assert "is not a record" in capsys.readouterr().err
    assert known[3].read_text() == text


def test_a_new_or_changed_case_is_never_a_recorded_pass(tmp_path, known, capsys):
    write_cases(tmp_path, echo("same", "1", "2"), echo("differs", "b", "c"), echo("new", "n", "n"))
    _, results = run(tmp_path, *known[:2], "--recorded", known[3])
    assert statuses(results) == ["not recorded", "known", "not recorded"]
    status, results = run(tmp_path, *known, "--driver", fake())
    assert (status, statuses(results)) == (0, ["not recorded", "known", "passed"])
    assert "lacks 1 of the results" in capsys.readouterr().err


def test_a_new_title_or_rule_keeps_the_record(tmp_path, known):
    write_cases(tmp_path, {**echo("same", "1", "1", "VAL-3"), "title": "Another"})
    assert statuses(run(tmp_path, *known[:2], "--recorded", known[3])[1]) == ["passed"]


def test_a_malformed_case_fails_though_the_record_lacks_it(tmp_path, known):
    write_cases(tmp_path, case("new", expects={}))
    assert run(tmp_path, *known, "--driver", fake())[0] == 1


def test_a_record_of_the_first_release_says_what_to_do(tmp_path, known, capsys):
    results = {"topic/same": {"status": "passed"}}
    known[3].write_text(json.dumps({"port": "fake", "version": "1", "results": results}))
    with pytest.raises(SystemExit, match="2"):
        main([*map(str, known), "--driver", fake()])
    assert "version 0.1.0 of the suite" in capsys.readouterr().err
    assert run(tmp_path, *known, "--driver", fake(), "--record")[0] == 0
    assert records.read(known[3]).suite == VERSION


def test_a_record_of_another_version_is_used_with_a_notice(tmp_path, known, capsys):
    known[3].write_text(known[3].read_text().replace(VERSION, "9.0.0"))
    assert statuses(run(tmp_path, *known, "--driver", fake())[1]) == ["passed", "known"]
    assert "version 9.0.0 of the suite" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_survives_an_editor(tmp_path, known, encoding):
    known[3].write_bytes(known[3].read_text().replace("\n", "\r\n").encode(encoding))
    assert statuses(run(tmp_path, *known, "--driver", fake())[1]) == ["passed", "known"]


def rerun(folder, only, recorded, again):
    """The status of one case on a driver, against the record of another."""
    flags = ("--cases", write_cases(folder, only), "--known", folder / "known.out", "--jobs", 1)
    run(folder, *flags, "--driver", recorded, "--record")
    return statuses(run(folder, *flags, "--driver", again)[1])[0]


@pytest.mark.parametrize(("calls", "status"), [(["a", "b"], "known"), (["a"], "failed")])
def test_the_order_of_calls_is_pinned_only_if_they_cannot_race(tmp_path, calls, status):
    step = {"do": "sanitize", "text": "race", "expect": {"ran": []}}
    only = case("x", steps=[step], styles=["openai"], model=[{"calls": calls, "optional": True}])
    only["client"] = {"style": None}
    assert rerun(tmp_path, only, fake(), fake("reversed")) == status


def test_a_result_that_varies_is_recorded_so(tmp_path):
    assert rerun(tmp_path, echo("x", "count", 2), fake(), fake()) == "known"
    assert records.read(tmp_path / "known.out").entries["topic/x"]["varies"]


def test_a_known_difference_gets_more_tries_and_a_pass_does_not(tmp_path):
    assert rerun(tmp_path, echo("x", "slip once", "other"), fake(), fake("slip")) == "known"
    assert rerun(tmp_path, echo("y", "slip once", "slip once"), fake(), fake("slip")) == "failed"


def test_a_port_that_replied_before_may_be_slow(tmp_path):
    flags = ("--cases", write_cases(tmp_path, echo("x", "slow", "slow")), "--timeout", 1)
    assert run(tmp_path, *flags, "--driver", fake("slow"))[0] == 1
    flags += ("--known", tmp_path / "known.out")
    run(tmp_path, *flags, "--driver", fake(), "--record")
    assert run(tmp_path, *flags, "--driver", fake("slow"))[0] == 0


def test_a_slow_reply_is_not_recorded_as_a_hang(tmp_path):
    flags = ("--cases", write_cases(tmp_path, echo("x", "slow", "slow")), "--timeout", 1)
    flags += ("--known", tmp_path / "known.out", "--driver", fake("slow"), "--record")
    assert statuses(run(tmp_path, *flags)[1]) == ["passed"]
