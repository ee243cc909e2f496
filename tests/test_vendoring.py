"""The package is a folder that can be copied anywhere, under any name, with nothing installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import toolnexus

SOURCE = Path(toolnexus.__file__).parent
OPTIONAL = ["agents", "cli", "testing", "sources/builtins", "sources/mcp", "sources/skills"]
OPTIONAL += ["integrations"]
OPTIONAL += ["sources/http.py", "stores/postgres.py", "stores/sql/pool.py", "transport/requests.py"]
OPTIONAL += ["dialects/caching.py", "models/listing.py", "tools/tiers.py"]

# A login over real HTTP, inline and then by halt and resume, for each copy that is named.
PROGRAM = """
import importlib, json, sys, threading
from http.server import BaseHTTPRequestHandler, HTTPServer

sys.modules["asyncio"] = None
sys.path.insert(0, sys.argv[1])

class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        call = {"id": "c1", "type": "function", "function": {"name": "bill", "arguments": "{}"}}
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
options = {"base_url": "http://127.0.0.1:%d" % server.server_port, "model": "m"}

for tn in map(importlib.import_module, sys.argv[2:]):
    def bill(args=None, ctx=None):
        return tn.ToolResult("paid") if ctx.answer else tn.auth_required("https://example.com")

    toolkit = tn.create_toolkit().register(tn.define_tool(bill, description="Check the bill."))
    inline = tn.create_client(**options, wait_for=lambda request: tn.Answer(request.id, True))
    client = tn.create_client(**options, runs=tn.SQLiteRunStore(tn.__name__ + ".db"))
    answer = tn.Answer(client.run("hi", toolkit).pending.id, True)
    print(inline.run("hi", toolkit).text, client.resume(answer, toolkit).text)
assert "toolnexus" not in sys.modules
"""


def vendor(root, name):
    folder = root.joinpath(*name.split("."))
    shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for package in folder.relative_to(root).parents:
        (root / package / "__init__.py").touch()
    return folder


def run(tmp_path, path, *names):
    command = [sys.executable, "-I", "-S", "-c", PROGRAM, str(path), *names]
    return subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)


@pytest.mark.parametrize("zipped", [False, True])
def test_two_copies_under_other_names(tmp_path, zipped):
    root = tmp_path / "lib"
    vendor(root, "app._vendor.toolnexus")
    vendor(root, "other")
    path = shutil.make_archive(str(root), "zip", root) if zipped else root
    assert run(tmp_path, path, "app._vendor.toolnexus", "other") == "paid paid\n" * 2


def test_with_the_optional_parts_deleted(tmp_path):
    folder = vendor(tmp_path / "lib", "slim")
    for part in OPTIONAL:
        (shutil.rmtree if (folder / part).is_dir() else Path.unlink)(folder / part)
    assert run(tmp_path, tmp_path / "lib", "slim") == "paid paid\n"


def test_djangos_store_needs_postgres_only_for_a_project_that_has_it(tmp_path):
    pytest.importorskip("django")
    (vendor(tmp_path, "slim") / "stores/postgres.py").unlink()
    program = """
from django.conf import settings
from slim.integrations.django import DjangoRunStore

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}})
print(DjangoRunStore().unfinished())
"""
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60) == "[]\n"
