"""The tools and the client. Every entry point takes the user, and touches only that user's run."""

import requests

from toolnexus import (
    Answer,
    FileConversationStore,
    SQLiteRunStore,
    UnknownRequest,
    auth_required,
    create_client,
    create_toolkit,
    tool,
)

from . import oauth
from .settings import APP_URL, DATA, MODEL, MODEL_KEY, MODEL_URL, SERVICE_URL

options = {
    "system_prompt": "You are a billing assistant. Use the tools, and answer briefly.",
    "runs": SQLiteRunStore(DATA / "runs.db", lease_s=120),
    "store": FileConversationStore(DATA / "chats"),
    "timeout_ms": 90_000,
}
if MODEL_URL:
    client = create_client(base_url=MODEL_URL, model=MODEL, api_key=MODEL_KEY, **options)
else:
    from .demo.model import model

    client = model.client(**options)


def toolkit_for(user):
    """The user is closed over, so the model can neither see nor choose whose token is used."""

    def billing(method, path, headers=(), json=None):
        if token := oauth.token_of(user):
            headers = dict(headers, Authorization=f"Bearer {token}")
            reply = requests.request(
                method, SERVICE_URL + path, headers=headers, json=json, timeout=10
            )
            if reply.status_code != 401:
                return reply.text
        return auth_required(APP_URL, "Connect your billing account to go on.")

    @tool(read_only=True)
    def list_invoices():
        """List the user's invoices."""
        return billing("GET", "/invoices")

    @tool(needs_approval=True)
    def refund(invoice: int, dollars: int, reason: str, ctx):
        """Refund part or all of an invoice."""
        order = {"invoice": invoice, "dollars": dollars, "reason": reason}
        return billing("POST", "/refunds", {"Idempotency-Key": ctx.idempotency_key}, order)

    return create_toolkit(extra_tools=[list_invoices, refund])


def ask(user, question):
    return client.ask(question, toolkit_for(user), id=user)


def run_of(user):
    """The user's unfinished run. There is at most one, since a new `ask` closes the last."""
    return next(iter(client.runs.unfinished(user)), None)


def resume(user, *answers: Answer):
    """Naming the user's own run is what makes anyone else's request an unknown one."""
    run = run_of(user)
    if run is None:
        raise UnknownRequest("this user has no open request")
    return client.resume(answers, toolkit_for(user), run.run_id)
