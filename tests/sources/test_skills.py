import sys

import pytest

from toolnexus import MissingExtra, SkillDef, UsageError, list_skills, load_skills

CLEAN = "---\nname: pdf\ndescription: Fill in café forms\n---\n\nOne.\n\n---\nTwo.\n"


def write(root, path, content=""):
    file = root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def skill(root, folder, name):
    return str(write(root, f"{folder}/SKILL.md", f"---\nname: {name}\n---\n{folder}"))


def test_the_prompt_and_the_tools_output(tmp_path, monkeypatch):
    folder = write(tmp_path, "my pdf/SKILL.md", CLEAN).parent
    for path in ("z.txt", "alpha/f.txt", "alpha-b.txt", ".git/x", "node_modules/y"):
        write(folder, path)
    monkeypatch.chdir(tmp_path)
    source = load_skills(".", skills=[SkillDef("Zip", "", "Pack"), SkillDef("quiet", "")])
    assert source.prompt() == (
        "Skills provide specialized instructions and workflows for specific tasks.\n"
        "Use the skill tool to load a skill when a task matches its description.\n\n"
        "## Available Skills\n- **Zip**: Pack\n- **pdf**: Fill in café forms"
    )
    result = source.tool.execute({"name": "pdf"})
    assert result.metadata == {"name": "pdf", "dir": str(folder)}
    assert result.output == (
        '<skill_content name="pdf">\n# Skill: pdf\n\nOne.\n\n---\nTwo.\n\n'
        f"Base directory for this skill: {tmp_path.as_uri()}/my%20pdf\n"
        "Relative paths in this skill (e.g., scripts/, reference/) are relative to this base "
        "directory.\nNote: file list is sampled.\n\n<skill_files>\n"
        f"<file>{folder / 'alpha-b.txt'}</file>\n<file>{folder / 'alpha/f.txt'}</file>\n"
        f"<file>{folder / 'z.txt'}</file>\n</skill_files>\n</skill_content>"
    )
    missing = source.tool.execute({"name": "../pdf"})
    assert missing.is_error and source.tool.concurrency_safe
    assert missing.output == 'Skill "../pdf" not found. Available skills: Zip, pdf, quiet'


def test_roots_then_depth_then_code_point_then_data(tmp_path):
    places = ["z/xlsx-a", "z/xlsx", "z/synced/1/xlsx", "a/xlsx"]
    winner, *losers = [skill(tmp_path, place, "xlsx") for place in places]
    found = list_skills([tmp_path / "z", str(tmp_path / "a")], skills=[SkillDef("xlsx", "")])
    assert [info.location for info in found.skills] == [winner]
    assert [skip.location for skip in found.skipped] == [*losers, "skill://xlsx/"]
    assert {skip.reason for skip in found.skipped} == {"duplicate-name"}


def test_links_are_followed_and_loops_end(tmp_path):
    skill(tmp_path, "elsewhere", "linked")
    root = tmp_path / "skills"
    root.mkdir()
    for name, target in {"a": "../elsewhere", "up": ".", "self": "self", "gone": "no"}.items():
        (root / name).symlink_to(target)
    found = list_skills(root)
    assert ([info.location for info in found.skills], found.skipped) == (
        [str(root / "a/SKILL.md")],
        [],
    )


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("---\n", "--- \t\n", 2),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", ":"),
        CLEAN.replace("Fill in ", ">\n  Fill in\n  "),
        CLEAN.replace("pdf", "'pdf'\nargument-hint: [a] [b]"),
        "\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_loads_like_a_clean_one(tmp_path, saved):
    write(tmp_path, "SKILL.md", CLEAN)
    clean = list_skills(tmp_path)
    write(tmp_path, "SKILL.md", saved)
    assert list_skills(tmp_path) == clean


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Use when: asked", "Use when: asked"),
        ("Use when: asked\n  twice\nlicense: MIT", "Use when: asked twice"),
        ("|\n  one\n  two", "one\ntwo"),
        (">\n  one\n  two\nargument-hint: [a] [b]", "one two"),
        ("'It''s so' # why\nargument-hint: [a] [b]", "It's so"),
        ("Use when: asked\n\n  twice", "Use when: asked twice"),
        ("true", "true"),
        ("no", "no"),
        ("2030-01-31", "2030-01-31"),
        ("first\ndescription: second", "first"),
        ("", None),
        ("[a, b]", None),
        ("[unterminated", None),
        pytest.param("[" * 60_000, None, id="deep"),
    ],
)
def test_descriptions(tmp_path, caplog, written, read):
    write(tmp_path, "SKILL.md", f"---\nname: 123\ndescription: {written}\n---")
    [info] = load_skills(tmp_path).skills.values()
    assert ("no description was read" in caplog.text) is (read is None)
    assert (info.name, info.description) == ("123", read)


@pytest.mark.parametrize(
    ("content", "reason", "detail"),
    [
        ("# No header", "missing-name", "between two `---` lines"),
        ("---\ndescription: d\n---\n", "missing-name", "add a line"),
        ("---\nname: [a\n---\n", "malformed-frontmatter", "line 2"),
        ("---\nname: a\n" + "#\n" * 40_000 + "---\n", "malformed-frontmatter", "is over"),
        (CLEAN.encode("cp1252"), "unreadable", "save the file as UTF-8"),
        (CLEAN + " " * (4 << 20), "unreadable", "is over"),
    ],
    ids=range(6),
)
def test_a_skip_is_returned_and_logged_with_its_cause(tmp_path, caplog, content, reason, detail):
    file = write(tmp_path, "bad/SKILL.md", content)
    skill(tmp_path, "good", "good")
    source = load_skills(tmp_path)
    [skip] = source.skipped
    assert (list(source.skills), skip.location, skip.reason) == (["good"], str(file), reason)
    assert detail in skip.detail
    assert skip.detail in caplog.text


def test_a_missing_folder_is_logged(tmp_path, caplog):
    assert load_skills(tmp_path / "nope").prompt() == "No skills are currently available."
    assert "nope" in caplog.text


def test_a_long_description_is_reported_and_kept():
    source = load_skills(skills=[SkillDef("a", "", "😀" * 1024), SkillDef("b", "", "x" * 1025)])
    assert [(w.location, w.chars) for w in source.warnings] == [("skill://b/", 1025)]
    assert source.prompt().endswith("x" * 1025)


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [({}, "abc"), ({"a": True, "b": False}, "a"), ({"b": False}, "ac"), ({"z": True}, "")],
)
def test_filter(wanted, kept, caplog):
    source = load_skills(skills=[SkillDef(name, "", "d") for name in "abc"], filter=wanted)
    assert "".join(source.skills) == kept
    for name in "abc":
        assert (f"**{name}**" in source.prompt()) is (name in kept)
        assert source.tool.execute({"name": name}).is_error is (name not in kept)
    assert ("no skill is named 'z'" in caplog.text) is ("z" in wanted)


@pytest.mark.parametrize(("limit", "listed"), [(0, 10), (2, 2), (99, 12), (-1, 0)])
def test_sample_limit(tmp_path, limit, listed):
    skill(tmp_path, "disk", "disk")
    resources = [write(tmp_path, f"disk/{number}").name for number in range(12)]
    source = load_skills(
        tmp_path, skills=[SkillDef("data", "", None, resources)], sample_limit=limit
    )
    for name in ("disk", "data"):
        output = source.tool.execute({"name": name}).output
        assert (output.count("<file>"), "<skill_files>" in output) == (listed, listed > 0)


def test_only_files_need_yaml(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    output = load_skills(skills=[SkillDef("a", "Do it.")]).tool.execute({"name": "a"}).output
    assert "Base directory for this skill: skill://a/\n" in output
    assert "<skill_files>" not in output
    skill(tmp_path, "a", "a")
    with pytest.raises(MissingExtra, match="pip install PyYAML"):
        load_skills(tmp_path)


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"dirs": [SkillDef("a", "")]}, "go in skills="),
        ({"dirs": ""}, "not a folder's path"),
        ({"skills": [{"name": "a"}]}, "takes SkillDef"),
        ({"skills": [SkillDef("a", b"text")]}, "must be a str"),
        ({"filter": ["a"]}, "True or False"),
        ({"filter": {"a": "false"}}, "True or False"),
        ({"sample_limit": -2}, "-1 or more"),
    ],
)
def test_a_wrong_option_names_the_fix(options, fix):
    with pytest.raises(UsageError, match=fix):
        load_skills(**options)


@pytest.mark.parametrize("key", ["disable_model_invocation", "disableModelInvocation"])
def test_other_spellings_keep_a_skill_from_the_model_too(tmp_path, key):
    write(tmp_path, "ship/SKILL.md", f"---\nname: ship\ndescription: Release\n{key}: true\n---\n")
    assert [info.user_only for info in list_skills(tmp_path).skills] == [True]


@pytest.mark.parametrize("description", ["Release", "Use when: releasing"])
@pytest.mark.parametrize(
    ("value", "offered"),
    [("true", False), ('"True"', False), ("yes  # risky", False), ("false # ok", True), ("", True)],
)
def test_a_skill_for_users_only_is_kept_from_the_model(tmp_path, description, value, offered):
    header = f"name: ship\ndescription: {description}\ndisable-model-invocation: {value}"
    write(tmp_path, "ship/SKILL.md", f"---\n{header}\n---\nPush the tag.")
    source = load_skills(tmp_path, filter={"ship": True})
    assert ("ship" in source.prompt()) == offered == bool(source.folders())
    assert ("Push the tag" in source.tool.execute({"name": "ship"}).output) == offered
    assert ("ship" in source.tool.execute({"name": "other"}).output) == offered
    assert [info.user_only for info in list_skills(tmp_path).skills] == [not offered]
