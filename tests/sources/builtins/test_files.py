import base64
import os
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolnexus import create_toolkit

SAVED_AS = {
    "lf": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no-final-newline": lambda text: text.removesuffix("\n").encode(),
    "crlf-no-final-newline": lambda text: text.removesuffix("\n").replace("\n", "\r\n").encode(),
}
each_way_of_saving = pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)


@each_way_of_saving
def test_read_and_edit_take_a_file_as_it_was_saved(call, home, saved):
    file = home / "f"
    file.write_bytes(saved("één\ntwo\nthree\n"))
    file.chmod(0o751)
    assert call("read", path="f", limit=3).output == "één\ntwo\nthree"
    result = call("edit", path="f", oldString="één\ntwo", newString="1\n1.5\n2")
    assert result.output == "Edited f (1 replacement)"
    assert file.read_bytes() == saved("1\n1.5\n2\nthree\n")
    assert file.stat().st_mode & 0o777 == 0o751


def test_an_edit_leaves_mixed_line_ends_alone(call, home):
    (home / "f").write_bytes(b"a\r\nx\nb\r\nx\n")
    result = call("edit", path="f", oldString="x", newString="yy", replaceAll=True)
    assert (result.output, result.metadata) == ("Edited f (2 replacements)", {"replacements": 2})
    assert (home / "f").read_bytes() == b"a\r\nyy\nb\r\nyy\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"oldString": "b"}, "edit: oldString not found in f"),
        ({"oldString": "a  a"}, "not found in f; it differs only in spaces or tabs"),
        ({"oldString": ""}, "edit: oldString is required"),
        ({}, "edit: oldString is not unique in f (2 occurrences); use replaceAll"),
        ({"oldString": "a a", "newString": "a a"}, "the same, so nothing changes"),
        ({"replaceAll": "false"}, "replaceAll"),
        ({"replaceAll": True, "newString": "x" * (17 << 20)}, "limit of 32 MiB"),
    ],
)
def test_a_refused_edit_changes_nothing(call, home, args, message):
    (home / "f").write_text("a a")
    result = call("edit", **{"path": "f", "oldString": "a", "newString": "z", **args})
    assert result.is_error and message in result.output
    assert (home / "f").read_text() == "a a"


def test_write_makes_folders_and_needs_its_content(call, home):
    assert call("write", path="a/b/c", content="é\r\n").output == "Wrote 4 bytes to a/b/c"
    assert call("write", path="a/b/c").is_error
    assert "names a folder" in call("write", path="a/b/d/", content="").output
    assert call("write", path="a/b/c", content="\ud800").is_error
    assert (home / "a/b/c").read_bytes() == b"\xc3\xa9\r\n"
    assert os.listdir(home / "a/b") == ["c"]


def test_a_write_goes_through_a_link(call, home):
    (home / "real").write_text("old")
    (home / "link").symlink_to("real")
    call("write", path="link", content="new")
    assert (home / "link").is_symlink() and (home / "real").read_text() == "new"


@pytest.mark.parametrize(
    ("window", "text"),
    [
        ({}, "a\nb\nc\n"),
        ({"offset": 2}, "b\nc\n"),
        ({"offset": 2, "limit": 1}, "b"),
        ({"offset": 0, "limit": 2}, "a\nb"),
        ({"offset": 4}, "read: offset 4 is past the end of f, which has 3 lines"),
        ({"offset": 9}, "read: offset 9 is past the end of f, which has 3 lines"),
        ({"limit": 0}, "read: limit must be 1 or more"),
    ],
)
def test_read_returns_a_window(call, home, window, text):
    (home / "f").write_text("a\nb\nc\n")
    assert call("read", path="f", **window).output == text


def test_pages_add_up_to_the_file(call, home):
    lines = [f"line {number}" for number in range(40_000)]
    (home / "f").write_text("\n".join(lines))
    seen, offset = [], 1
    while offset:
        page, _, note = call("read", path="f", offset=offset).output.partition("\n[the file goes")
        seen += page.split("\n")
        offset = note and int(note.partition("=")[2][:-1])
    assert seen == lines


def test_a_huge_line_is_cut_in_bounded_memory(call, home):
    with open(home / "f", "wb") as file:
        file.seek(50 << 20)
        file.write(b"\nend")
    tracemalloc.start()
    first, second = call("read", path="f"), call("read", path="f", offset=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert first.output.endswith("[line 1 is cut at 100000 characters; the next is at offset=2]")
    assert second.output == "end" and peak < 10 << 20
    assert "limit of 32 MiB" in call("edit", path="f", oldString="end", newString="").output


def test_media_comes_back_as_a_part(call, home):
    (home / "a.PNG").write_bytes(b"\x89PNG")
    result = call("read", path="a.PNG")
    assert result.output == "a.PNG (image/png, 4 bytes)"
    [part] = result.parts
    assert (part.type, part.mimeType, part.name) == ("image", "image/png", "a.PNG")
    assert base64.b64decode(part.data) == b"\x89PNG"


def test_what_is_not_text_is_named(call, home):
    (home / "latin").write_bytes(b"caf\xe9")
    os.mkfifo(home / "pipe")
    assert call("read", path="latin").output == "read: latin is not valid UTF-8 text"
    assert call("read", path="pipe").output == "read: pipe is not a regular file"
    assert call("read", path="gone").output == "read: file not found: gone"
    assert "is a directory" in call("read", path=".").output
    assert "not a regular file" in call("write", path="pipe", content="").output
    assert "UTF-8" in call("edit", path="latin", oldString="c", newString="").output


@pytest.mark.parametrize(
    "path",
    ["../home2/s", "{outside}/s", "file", "folder/s", "folder/new/s", "dangling", "loop/../file"],
)
def test_nothing_outside_base_dir_is_reached(call, home, path):
    outside = home.with_name("home2")
    outside.mkdir()
    (outside / "s").write_text("private")
    links = {"file": outside / "s", "folder": outside, "dangling": outside / "new", "loop": "loop"}
    for name, target in links.items():
        (home / name).symlink_to(target)
    path = path.format(outside=outside)
    results = [
        call("read", path=path),
        call("write", path=path, content="x"),
        call("edit", path=path, oldString="private", newString="x"),
        call("grep", pattern="private", path=path),
        call("glob", pattern="*", path=path),
        call(
            "apply_patch", patchText=f"*** Begin Patch\n*** Update File: {path}\n+x\n*** End Patch"
        ),
        call("apply_patch", patchText=f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"),
    ]
    assert all(result.is_error for result in results)
    assert call("grep", pattern="private").output == call("glob", pattern="*").output == ""
    assert {file.name: file.read_text() for file in outside.iterdir()} == {"s": "private"}


def test_confinement_can_be_turned_off(call, home):
    (home.parent / "s").write_text("shared")
    assert call("read", config={"confineToBaseDir": False}, path="../s").output == "shared"


def test_the_working_folder_confines_by_default(home, monkeypatch):
    (home.parent / "s").write_text("private")
    (home / "f").write_text("public")
    monkeypatch.chdir(home)
    toolkit = create_toolkit(builtins=True)
    monkeypatch.chdir(home.parent)
    assert toolkit.execute("read", {"path": "f"}).output == "public"
    for path in ("../s", str(home.parent / "s"), (home.parent / "s").as_uri()):
        assert "outside baseDir" in toolkit.execute("read", {"path": path}).output


def test_the_root_folder_confines_only_if_it_is_chosen(home, monkeypatch):
    (home / "f").write_text("private")
    monkeypatch.chdir("/")
    args = {"path": str(home / "f")}
    assert "must set base_dir" in create_toolkit(builtins=True).execute("read", args).output
    assert create_toolkit(builtins={"base_dir": "/"}).execute("read", args).output == "private"
    assert create_toolkit(builtins=True).execute("bash", {"command": "pwd"}).output == "/\n"


def test_a_skill_s_folder_can_be_read_by_its_url_and_not_changed(home):
    folder = home.parent / "my skills" / "tone"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: tone\ndescription: Style\n---\n")
    (folder / "#1 rules.md").write_text("Be brief.")
    (folder.parent / "notes").write_text("private")
    (folder / "link").symlink_to("../notes")
    run = create_toolkit(skills_dir=folder.parent, builtins={"base_dir": home}).execute
    base = re.search("this skill: (.*)", run("skill", {"name": "tone"}).output)[1]
    assert run("read", {"path": base + "/#1 rules.md"}).output == "Be brief."
    assert run("grep", {"path": base, "pattern": "brief"}).output == "#1 rules.md:1:Be brief."
    assert run("bash", {"workdir": base, "command": "cat *rules.md"}).output == "Be brief."
    assert "outside" in run("write", {"path": base + "/SKILL.md", "content": ""}).output
    for beside in ("/../notes", "/link"):
        assert "outside" in run("read", {"path": base + beside}).output


def test_read_dirs_can_be_read_and_not_changed(call, home):
    (home.parent / "s").write_text("shared")
    config = {"read_dirs": [home.parent]}
    assert call("read", config=config, path="../s").output == "shared"
    assert call("edit", config=config, path="../s", oldString="s", newString="").is_error


@pytest.mark.parametrize(
    ("text", "lines"),
    [("a", "1 line"), ("", "0 lines"), ("a\n" * 70_000 + "b", "70001 lines")],
    ids=len,
)
def test_a_read_past_the_end_counts_the_lines(call, home, text, lines):
    (home / "f").write_text(text)
    assert call("read", path="f", offset=10**6).output.endswith(f"which has {lines}")


def test_occurrences_that_overlap_are_not_unique(call, home):
    (home / "f").write_text("}\n}\n}\n")
    assert "not unique" in call("edit", path="f", oldString="}\n}", newString="x").output


def test_edits_from_many_threads_and_toolkits_all_stay(call, home):
    (home / "f").write_text("".join(f"old{n}.\n" for n in range(60)) + "filler\n" * 20_000)
    (home / "link").symlink_to("f")

    def change(n):
        if n % 2:
            return call("edit", path="link", oldString=f"old{n}.", newString="new")
        patch = f"*** Begin Patch\n*** Update File: f\n-old{n}.\n+new\n*** End Patch"
        return call("apply_patch", patchText=patch)

    with ThreadPoolExecutor(8) as pool:
        assert not any(result.is_error for result in pool.map(change, range(60)))
    assert (home / "f").read_text() == "new\n" * 60 + "filler\n" * 20_000


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        ".env.production",
        "deploy/db.env",
        ".envrc",
        ".ENV",
        ".env~",
        ".env-prod",
        ".envrc.local",
        ".flaskenv",
        "db.env.bak",
        ".env.example.com",
    ],
)
def test_no_file_tool_shows_an_env_file(call, home, name):
    assert not call("write", path=name, content="DATABASE_URL=hunter2\n").is_error
    (home / "link").symlink_to(home / name)
    move = f"*** Begin Patch\n*** Update File: {name}\n*** Move to: plain\n*** End Patch"
    refused = [
        call("read", path=name),
        call("read", path="link"),
        call("grep", pattern="URL", path=name),
        call("edit", path=name, oldString="hunter2", newString="x"),
        call("write", path=name, content=""),
        call("apply_patch", patchText=move),
    ]
    assert all(result.is_error and "allow_env_files" in result.output for result in refused)
    assert call("grep", pattern="URL").output == f"[skipped: {name} (it may hold secrets)]"
    assert "hunter2" in call("read", config={"allow_env_files": True}, path=name).output


@pytest.mark.parametrize(
    "name",
    [
        ".env.example",
        ".env/pyvenv.cfg",
        "env.py",
        "src/.env.d.sample",
        "example.env",
        "vite.env.d.ts",
    ],
)
def test_a_file_that_only_looks_like_an_env_file_is_read(call, name):
    call("write", path=name, content="NAME=")
    assert call("read", path=name).output == "NAME="
    assert call("grep", pattern="NAME").output == f"{name}:1:NAME="
