import json
import os
import signal
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from toolnexus import UsageError, load_mcp, parse_mcp_config
from toolnexus.sources.mcp import read_config
from toolnexus.sources.mcp.settings import Endpoint, Launch, read_settings

from .helpers import report, scripted

SERVERS = {"s": {"command": "npx", "args": ["-y", "http://é/*,]*/"]}}
COMMENTED = """// mine
{ /* two
  lines */ "inputs": [],
  "servers": {"s": {"command": "npx", "args": ["-y", "http://é/*,]*/", ], // "quoted
  },},
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, encoding, line_end):
    path = tmp_path / "mcp.json"
    path.write_bytes(COMMENTED.replace("\n", line_end).encode(encoding))
    assert parse_mcp_config(path) == SERVERS
    assert read_config(str(path)) == {"inputs": [], "servers": SERVERS}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('"\\/*,]} \na')))
def test_strings_are_never_taken_for_comments(tmp_path_factory, strings):
    path = tmp_path_factory.getbasetemp() / "strings.json"
    path.write_text(json.dumps({"a": strings}))
    assert read_config(path) == {"a": strings}


@pytest.mark.parametrize(
    "whole",
    [
        {"mcpServers": SERVERS, "globalShortcut": ""},
        {"servers": SERVERS},
        {"mcpServers": {}, "servers": SERVERS},
        {"$schema": "x", "mcp": SERVERS},
        {"mcp": {"inputs": [], "servers": SERVERS}},
        {**SERVERS, "builtins": True},
    ],
)
def test_each_editors_root(whole):
    assert parse_mcp_config(whole) == SERVERS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the MCP config .*mcp.json"),
        (b'/* a\n */ {\n"a" 1}', "mcp.json is not valid JSON.*line 3 column 5"),
        (b"[]", "must hold an object"),
        (b'{"servers": []}', '"servers" must be an object'),
        (b'{"\xe9": 1}', "save it as UTF-8"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "mcp.json").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        parse_mcp_config(tmp_path / "mcp.json")


@pytest.mark.parametrize(
    ("entry", "place"),
    [
        ({"command": "npx", "args": ["${A}", 80]}, Launch(["npx", "${B}", "80"], {}, None)),
        ({"command": ["${K}"], "env": {"K": "${B}"}}, Launch(["b"], {"K": "b"}, None)),
        ({"command": ["a", "b"], "args": ["c"]}, Launch(["a", "b", "c"], {}, None)),
        ({"httpUrl": "http://h"}, Endpoint("http://h", {})),
        ({"serverUrl": "http://h"}, Endpoint("http://h", {})),
        ({"command": "npx -y 'a b'"}, Launch(["npx", "-y", "a b"], {}, None)),
        ({"command": "/a b/c", "args": ["d"]}, Launch(["/a b/c", "d"], {}, None)),
        (
            {"command": ["x"], "environment": {"K": "{env:B}", "ON": True, "NO": None}},
            Launch(["x"], {"K": "b", "ON": "true"}, None),
        ),
        (
            {"command": "${userHome}${/}x", "args": ["${C:-c}"], "cwd": "${workspaceFolder}"},
            Launch([os.path.expanduser("~/x"), "c"], {}, "/project"),
        ),
        (
            {"type": "http", "url": "http://h/${env:B}", "headers": {"K": "Bearer ${B}"}},
            Endpoint("http://h/b", {"K": "Bearer b"}),
        ),
    ],
)
def test_what_an_entry_means(monkeypatch, entry, place):
    monkeypatch.setenv("A", "${B}")
    monkeypatch.setenv("B", "b")
    assert read_settings(entry, Path("/project/.vscode")).place == place


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"url": "http://h/${env:NOT_SET_ANYWHERE}"}, "NOT_SET_ANYWHERE is not set"),
        ({"command": "x", "env": {"K": "${input:key}"}}, "${input:key}; write ${env:NAME}"),
        ({"command": "x", "args": "-y"}, '"args" must be a list'),
        ({"command": "x", "timeout": "30"}, '"timeout" (in ms) must be a number'),
        ({"command": "x", "disabled": "true"}, '"disabled" must be true or false'),
        ({"command": "x", "tools": {"a": "false"}}, '"tools" must map'),
        ({"command": "x", "envFile": "absent.env"}, "absent.env"),
        ({"command": "x", "needs_approval": True}, 'write "needsApproval"'),
        ({"command": "x", "needsApproval": "yes"}, '"needsApproval" must map'),
        ({"url": "http://127.0.0.1:1", "auth": {"Mode": "pause"}}, "did you mean 'mode'"),
        ({"url": "http://127.0.0.1:1", "auth": {"mode": "paused"}}, "did you mean 'pause'"),
        ({"url": "http://127.0.0.1:1", "auth": {"mode": "pause"}}, 'needs a "redirectUri"'),
    ],
)
def test_a_bad_entry_is_explained(load, entry, reason):
    assert reason in load(entry).failures["s"]


def test_files_beside_the_config(tmp_path):
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    entry = scripted(envFile="${workspaceFolder}/.env", env={"C": "{file:key}"})
    path.write_text(json.dumps({"servers": {"s": entry}}))
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfA=1 # note\r\n# C=0\r\nexport B="x # y"\r\nC=0')
    (path.parent / "key").write_text("3\n")
    with load_mcp(read_config(path)) as source:
        assert [report(source)["env"][name] for name in "ABC"] == ["1", "x # y", "3"]


def test_a_folder_may_start_at_home_and_a_command_may_not_be_blank():
    assert read_settings({"command": "x", "cwd": "~/a"}, Path()).place.cwd == str(Path.home() / "a")
    with pytest.raises(UsageError, match='needs a "command"'):
        read_settings({"command": " "}, Path())


def test_an_editors_other_settings_are_not_servers(tmp_path, caplog):
    path = tmp_path / "settings.json"
    path.write_text('{"model": "a/b", "command": {"test": {"template": "Run it"}}}')
    assert parse_mcp_config(path) == {}
    assert 'no "mcpServers"' in caplog.text


@pytest.mark.parametrize(
    ("entry", "milliseconds"),
    [
        ({"timeout": 60}, 60_000),
        ({"timeout": 500}, 500),
        ({"timeout": 500, "autoApprove": []}, 500_000),
        ({"timeout": 60_000, "alwaysAllow": []}, 60_000),
    ],
)
def test_a_timeout_that_can_only_be_in_seconds(entry, milliseconds):
    assert read_settings({"command": "x", **entry}, Path()).timeout_ms == milliseconds


@pytest.mark.parametrize(
    "entry",
    [
        {"auth": {"clientId": "c", "scopes": ["a", "b"]}},
        {"auth": {"CLIENT_ID": "c", "scopes": "a b"}},
        {"oauth": {"clientId": "${NOT_SET_ANYWHERE:-c}", "scope": "a b", "enabled": True}},
    ],
)
def test_each_editors_words_for_a_login(entry):
    auth = read_settings({"url": "http://h", **entry}, Path()).auth
    assert (auth.mode, auth.client_id, auth.scopes) == ("auto", "c", ["a", "b"])


ENV = r"""
# it's a comment
export KEY="-----BEGIN
abc=def
-----END"  # more
JSON="{\"a\": \"b\\c\"}\n"
RAW='a\nb # c'
PATH_=C:\new\tools
DIR="C:\Program Files"
EMPTY= # nothing
HASH=a#b
  spaced.name = two words
"""


def env_of(path):
    return read_settings({"command": "x", "envFile": str(path)}, Path()).place.env


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_env_file(tmp_path, encoding, line_end):
    (tmp_path / ".env").write_bytes(ENV.replace("\n", line_end).encode(encoding))
    assert env_of(tmp_path / ".env") == {
        "KEY": "-----BEGIN\nabc=def\n-----END",
        "JSON": '{"a": "b\\c"}\n',
        "RAW": r"a\nb # c",
        "PATH_": r"C:\new\tools",
        "DIR": r"C:\Program Files",
        "EMPTY": "",
        "HASH": "a#b",
        "spaced.name": "two words",
    }


@pytest.mark.parametrize(
    "line", ["secret", 'A="secret', 'A="secret\nB="b"', "A='secret' b", r'A="C:\secret\new"']
)
def test_an_unclear_line_of_an_env_file_is_named_but_not_shown(tmp_path, line):
    (tmp_path / ".env").write_text(f"OK='1\n2'\n{line}\n")
    with pytest.raises(UsageError, match=r"\.env, line 3: ") as raised:
        env_of(tmp_path / ".env")
    assert "secret" not in str(raised.value).partition("line 3")[2]


def test_a_signal_that_ends_the_reading_of_a_config_reaches_the_caller(tmp_path):
    def handler(number, frame):
        raise TimeoutError("too slow")

    os.mkfifo(tmp_path / "mcp.json")  # nobody writes to it, so the read waits
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(TimeoutError, match="too slow"):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            read_config(tmp_path / "mcp.json")
    finally:
        signal.signal(signal.SIGALRM, previous)
