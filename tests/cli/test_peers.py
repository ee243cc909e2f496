"""Against real servers, from the folder TOOLNEXUS_TEST_PEERS, which `install-servers` fills."""

import json

from toolnexus.testing import call

from ..sources.mcp.test_peers import serving  # skips this file too, if there are no servers
from .shell import last_message


def configure(shell, peer):
    with serving(peer, "stdio") as entry:
        command, *args = entry["command"]
    server = {"command": command, "args": args, "env": entry["env"]}
    (shell.cwd / "mcp.json").write_text(json.dumps({"mcpServers": {"s": server}}))
    return ["--mcp", "mcp.json"]


def test_server_everything_and_a_skills_folder_drive_a_run(shell):
    skill = shell.cwd / "skills/sums/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: sums\ndescription: Adds numbers\n---\nUse s_get-sum.\n")
    turns = call("skill", {"name": "sums"}), call("s_get-sum", {"a": 2, "b": 3}), last_message
    flags = [*shell.model(*turns), *configure(shell, "everything"), "--skills", "skills"]
    assert shell.run("run", *flags, "add").stdout == "The sum of 2 and 3 is 5.\n"
    assert "**sums**: Adds numbers" in shell.script.requests[0]["messages"][0]["content"]
    assert "Use s_get-sum." in last_message(shell.script.requests[1])


def test_an_elicitation_is_answered_at_the_terminal(shell):
    model = shell.model(call("s_book", {"day": "Monday"}), last_message)
    terminal = shell.terminal("run", *model, *configure(shell, "sdk1"), "go")
    terminal.answer("Who is coming?\nAnswer this? [Y/n] ", "")
    terminal.answer("name: ", "Aad")
    terminal.answer("seats [2]: ", "")
    terminal.answer("Send these answers? [Y/n] ", "n")
    terminal.answer("Fill it in again? [Y/n] ", "")
    terminal.answer("name: ", "Ada")
    terminal.answer("seats [2]: ", "3")
    terminal.answer("Send these answers? [Y/n] ", "")
    terminal.expect("\nMonday: 3 seats for Ada\n")
    assert terminal.exit_code() == 0


def test_an_elicitation_is_answered_after_a_restart(shell):
    model = shell.model(call("s_book", {"day": "Monday"}), last_message)
    request = shell.halt("run", *model, *configure(shell, "sdk2"), "go")
    done = shell.run("resume", request["id"], "--data", '{"name": "Ada"}')
    assert done.stdout == "Monday: 2 seats for Ada\n"
