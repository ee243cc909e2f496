"""The authorization-code flow, with PKCE and state. It knows a request only by its id."""

import secrets

from authlib.integrations.requests_client import OAuth2Session

from . import vault
from .settings import CALLBACK_URL, CLIENT_ID, CLIENT_SECRET, SERVICE_URL


def _session():
    return OAuth2Session(
        CLIENT_ID,
        CLIENT_SECRET,
        scope="billing",
        redirect_uri=CALLBACK_URL,
        code_challenge_method="S256",
        default_timeout=10,
    )


def begin(user, request_id):
    """Start a login, and give the URL to send the user to."""
    verifier = secrets.token_urlsafe(48)
    url, state = _session().create_authorization_url(
        f"{SERVICE_URL}/authorize", code_verifier=verifier
    )
    vault.execute("INSERT INTO logins VALUES (?, ?, ?, ?)", state, user, verifier, request_id)
    return url


def finish(user, state, code):
    """Keep the token, if there is a code, and give the id of the request that was waiting.

    Gives None for a state that is not this user's, or was used. Deleting the row is the claim,
    so of two callbacks only one spends the code.
    """
    login = vault.execute(
        "DELETE FROM logins WHERE user = ? AND state = ? RETURNING verifier, request", user, state
    )
    if not login:
        return None
    verifier, request_id = login
    vault.execute("DELETE FROM logins WHERE user = ?", user)  # those begun and never finished
    if code:
        with _session() as session:
            token = session.fetch_token(f"{SERVICE_URL}/token", code=code, code_verifier=verifier)
        vault.execute("REPLACE INTO tokens VALUES (?, ?)", user, token["access_token"])
    return request_id


def token_of(user):
    row = vault.execute("SELECT token FROM tokens WHERE user = ?", user)
    return row and row[0]
