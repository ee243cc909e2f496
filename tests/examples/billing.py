"""The billing example's real processes, and a user who has no browser."""

import re
import sqlite3
from contextlib import closing

import requests

from ..hosts.servers import Server, free_port

REFUND = "Refund $20 of invoice 4821: charged twice"
INVOICE = "Invoice 4821, Team plan: $120 paid"
NOT_OPEN = "That request is not open."


class Site:
    def __init__(self, folder, **settings):
        self.folder, self.data = folder, folder / "data"
        app_port, service_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{app_port}"
        self.environment = {
            "BILLING_DATA": str(self.data),
            "BILLING_APP_URL": self.url,
            "BILLING_SERVICE_URL": f"http://127.0.0.1:{service_port}",
            "BILLING_MODEL_URL": "",
            **settings,
        }
        self.app = self._flask("app", app_port)
        self.service = self._flask("demo.service", service_port)

    def _flask(self, module, port):
        arguments = f"flask --app examples.billing.{module} run --port {port}"
        return Server(arguments, "Running on", self.folder / f"{module}.log", self.environment)

    def served(self, request_line):
        """How many such requests have reached the billing service."""
        return self.service.log.read_text().count(f"{request_line} HTTP")

    def vault(self, sql, *values):
        with closing(sqlite3.connect(self.data / "vault.db")) as db, db:
            return db.execute(sql, values).fetchall()

    def files_with_a_token(self):
        tokens = [token.encode() for (token,) in self.vault("SELECT token FROM tokens")]
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return [path.name for path in files if any(t in path.read_bytes() for t in tokens)]


def consent(url, account, decision="allow"):
    """Answer the authorization server's page, and give the callback's URL."""
    form = {"account": account, "decision": decision}
    return requests.post(url, form, allow_redirects=False).headers["Location"]


def action(page, kind):
    return re.search(f'action="(/{kind}/.+?)"', page)[1]


class User:
    def __init__(self, site, name):
        self.site, self.name, self.session = site, name, requests.Session()
        self.post("/sign-in", name=name)

    def get(self, path="/"):
        return self.session.get(self.site.url + path.removeprefix(self.site.url)).text

    def send(self, path, **form):
        token = re.search(r'name="csrf_token" value="(.+?)"', self.get())[1]
        form = {"csrf_token": token, **form}
        return self.session.post(self.site.url + path, form, allow_redirects=False)

    def post(self, path, **form):
        """Submit a form, and give the page that it leads to."""
        return self.get(self.send(path, **form).headers["Location"])

    def ask_for_login(self):
        return action(self.post("/ask", question="Show my invoices"), "connect")

    def callback(self, connect, decision="allow"):
        return consent(self.send(connect).headers["Location"], self.name, decision)

    def connect(self):
        assert INVOICE in self.get(self.callback(self.ask_for_login()))
        return self

    def ask_for_refund(self):
        self.post("/ask", question=REFUND)
        return action(self.get("/approvals"), "approvals")
