"""Conversation files whose ids differ only in case."""

import json
import os
from itertools import permutations
from pathlib import Path

import pytest

from toolnexus import FileConversationStore, StoreError

SPELLINGS = ["ada", "Ada", "ADA"]


def said(text):
    return [{"role": "user", "content": text}]


@pytest.fixture(params=["case counts", "case is ignored"])
def root(request, tmp_path, monkeypatch):
    """A folder. Where case is ignored, any spelling reaches a file, which keeps its first name."""

    def found(path):
        if Path(path).parent != tmp_path:
            return path
        names = {name.lower(): name for name in os.listdir(tmp_path)}
        return tmp_path / names.get(Path(path).name.lower(), Path(path).name)

    if request.param == "case is ignored":
        stat, replace, read, unlink = os.stat, os.replace, Path.read_bytes, Path.unlink
        monkeypatch.setattr(os, "stat", lambda path, **more: stat(found(path), **more))
        monkeypatch.setattr(os, "replace", lambda old, new: replace(old, found(new)))
        monkeypatch.setattr(Path, "read_bytes", lambda path: read(found(path)))
        monkeypatch.setattr(Path, "unlink", lambda path, **more: unlink(found(path), **more))
    return tmp_path


@pytest.mark.parametrize("ids", list(permutations(SPELLINGS)), ids=" ".join)
@pytest.mark.parametrize("shared", [True, False], ids=["one store", "a store for each"])
def test_each_spelling_has_its_own_file(root, ids, shared):
    store = FileConversationStore(root, sync="none")
    for id in ids:
        assert store.get(id) is None
        (store if shared else FileConversationStore(root)).save(id, said(id))
    assert len({name.lower() for name in os.listdir(root)}) == 3
    assert f"{ids[0]}.json" in os.listdir(root)
    assert sorted(one["id"] for one in store.list()) == sorted(ids)

    store.delete(ids[0])
    store.delete(ids[0])
    store.save(ids[1], said("again"))
    assert [store.get(id) for id in ids] == [None, said("again"), said(ids[2])]
    assert len(os.listdir(root)) == 2


def test_a_file_of_the_first_release_stays_its_own_id_s(root):
    (root / "Ada.json").write_text(json.dumps({"version": 1, "messages": said("old")}))
    store = FileConversationStore(root)
    assert (store.get("Ada"), store.get("ada")) == (said("old"), None)
    store.delete("ada")
    store.save("ada", said("other"))
    assert store.get("Ada") == said("old")
    store.save("Ada", said("new"))
    assert json.loads((root / "Ada.json").read_text())["messages"] == said("new")


def test_two_old_files_that_differ_only_in_case_both_open(tmp_path):
    for id in SPELLINGS:
        (tmp_path / f"{id}.json").write_text(json.dumps({"version": 1, "messages": said(id)}))
    if len(os.listdir(tmp_path)) < len(SPELLINGS):
        pytest.skip("this file system ignores case")
    assert [FileConversationStore(tmp_path).get(id) for id in SPELLINGS] == [*map(said, SPELLINGS)]


def test_a_folder_that_cannot_be_read_is_not_an_empty_one(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="cannot read"):
        FileConversationStore(tmp_path / "file").get("ada")


def test_only_a_missing_folder_is_listed_as_empty(tmp_path):
    assert FileConversationStore(tmp_path / "missing").list() == []
    (tmp_path / "file").write_text("")
    with pytest.raises(StoreError, match="cannot list"):
        FileConversationStore(tmp_path / "file").list()
