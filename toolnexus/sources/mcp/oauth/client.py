"""The steps of logging in to one server, which exchange.py takes when a request is refused."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import NamedTuple

from ....base.clock import Deadline
from ....base.errors import RunTimeout
from ....base.threads import ProcessLock
from ....base.tokens import TokenStore
from ....base.types import Answer, JSONObject
from ..errors import LoginFailed, Unauthorized
from ..server import HostOptions, Owner
from ..settings import Auth
from ..waiting import holding
from .discovery import Resource, find_issuer, find_resource
from .grants import Grants
from .identity import Identities
from .logins import LOGIN_SECONDS, new_login, read_callback, scopes_to_ask
from .vault import Vault
from .web import Web

_STEP_MS = 30_000  # for the requests that come before the browser opens
_LOGIN_KEPT_SECONDS = (
    6 * LOGIN_SECONDS
)  # past its end, to tell an expired login from an unknown one
# A user has one pair of eyes, and two servers may want the same port for their callbacks.
_one_browser_at_a_time = ProcessLock()


class Link(NamedTuple):
    """A login that waits for its user. Nothing here is secret."""

    prompt: str
    url: str
    state: str
    expires_at: str


@lru_cache(maxsize=1)
def _process_memory() -> TokenStore:
    """One store for the process, so that a login can be finished with a new toolkit."""
    from ....stores.tokens import MemoryTokenStore

    return MemoryTokenStore()


def _default_store(auth: Auth) -> TokenStore:
    from ....stores.tokens import FileTokenStore

    return _process_memory() if auth.mode == "pause" else FileTokenStore()


class OAuthClient:
    """Gets and keeps every owner's tokens for one server. Its methods raise `LoginFailed`."""

    def __init__(self, name: str, url: str, auth: Auth, host: HostOptions) -> None:
        store = _default_store(auth) if host.token_store is None else host.token_store
        self._url = url
        self._auth = auth
        self._open_url = host.open_url
        self._vault = Vault(store, name, url)
        self._identities = Identities(url, auth, self._vault)
        self._grants = Grants(self._vault, self._identities, auth.omit_refresh_resource)
        # No stored token is sent until the server has said, to this process or to the one that
        # began a login, that its issuer is still the one that gave the token.
        self._issuer: str | None = None

    def token(self, owner: Owner, deadline: Deadline) -> str | None:
        """The token to send with an owner's next request, refreshed if it is about to expire."""
        return self._grants.token(owner, self._issuer, deadline) if self._issuer else None

    def confirm_issuer(self, refusal: Unauthorized, deadline: Deadline) -> Resource:
        """Ask the server who issues its tokens now. The other steps take the result."""
        web = Web(self._url, self._auth, refusal.is_private)
        web.check_url(self._url, "a server that wants a token")
        resource = find_resource(web, self._url, refusal, deadline)
        self._issuer = resource.issuer
        return resource

    def renew(
        self, owner: Owner, resource: Resource, refusal: Unauthorized, deadline: Deadline
    ) -> bool:
        """Whether the owner has another token than the refused one, after a refresh if need be."""
        # A refresh gives the same scopes again, so it is no answer to a 403.
        spoilt = refusal.token if refusal.status == 401 else None
        token = self._grants.token(owner, resource.issuer, deadline, spoilt)
        return token not in (None, refusal.token)

    def scopes_for(self, owner: Owner, resource: Resource, refusal: Unauthorized) -> list[str]:
        """What a login must ask for: what this request needs, and all that the owner had."""
        needed = [*refusal.challenge.get("scope", "").split(), *self._auth.scopes]
        held = (self._grants.load(owner, resource.issuer) or {}).get("scopes", [])
        return sorted({*held, *(needed or resource.scopes)})

    def _new_login(
        self, resource: Resource, scopes: list[str], redirect_uri: str, deadline: Deadline
    ) -> tuple[JSONObject, str]:
        web = Web(self._url, self._auth, resource.is_private)
        issuer = find_issuer(web, resource, deadline)
        asked = scopes_to_ask(issuer, scopes)
        terms = {
            "issuer": resource.issuer,
            "resource": resource.uri,
            "scopes": scopes,
            "token_endpoint": issuer.token_endpoint,
            "client": self._identities.client(web, issuer, redirect_uri, asked, deadline),
            "is_private": resource.is_private,
        }
        return new_login(issuer, terms, redirect_uri)

    def begin_login(
        self, owner: Owner, resource: Resource, scopes: list[str], deadline: Deadline
    ) -> Link:
        """Pause mode: leave a login in the store, for any process to finish."""
        login, url = self._new_login(resource, scopes, self._auth.redirect_uri, deadline)
        # The owner is in the key, so that a login cannot be finished for anybody else.
        self._vault.slot("login", owner, login["state"]).put(login, _LOGIN_KEPT_SECONDS)
        expires_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(login["expires_at"]))
        return Link(f"Authorize access to {resource.uri}", url, login["state"], expires_at)

    def finish_login(self, owner: Owner, state: str, answer: Answer) -> bool:
        """Pause mode: trade the callback in an answer for tokens.

        The code is sent once. How that went takes the login's place in the store, so a call that
        runs again with the same answer, as it may after a crash, gets the same outcome.

        Returns:
            Whether this stored new tokens. An answer with no callback stores none, and means
            "try again": the owner may have logged in through another link.
        """
        callback = (answer.data or {}).get("callbackUrl")
        slot = self._vault.slot("login", owner, state)
        login = slot.load()
        if not answer.ok:
            slot.put(None)
            raise LoginFailed(f"authorization denied: {answer.reason or 'cancelled'}")
        if callback is None:
            return False
        if login is None:
            raise LoginFailed(
                f'unknown pending authorization "{answer.id}"; to finish a login in another '
                "process, give both the same token_store"
            )
        taken = {"failure": "this login has been used already"}
        if "failure" in login or not slot.swap(login, taken, _LOGIN_KEPT_SECONDS):
            if failure := (slot.load() or taken)["failure"]:
                raise LoginFailed(failure)
            return False
        try:
            self._grants.redeem(owner, login["terms"], read_callback(login, str(callback)))
        except LoginFailed as error:
            slot.put({"failure": str(error)}, _LOGIN_KEPT_SECONDS)
            raise
        slot.put({"failure": None}, _LOGIN_KEPT_SECONDS)
        self._issuer = login["terms"]["issuer"]
        return True

    def log_in_with_browser(
        self,
        owner: Owner,
        resource: Resource,
        refusal: Unauthorized,
        scopes: list[str],
        deadline: Deadline,
    ) -> None:
        """Auto mode: send the user to the link, and wait until their browser comes back."""
        from .browser import listening, open_browser

        with holding(_one_browser_at_a_time(), deadline):
            grant = self._grants.load(owner, resource.issuer)
            if grant and grant["access_token"] != refusal.token and {*scopes} <= {*grant["scopes"]}:
                return  # another thread has logged in while this one waited
            with listening(self._auth.redirect_uri) as listener:
                step_ms = min(_STEP_MS, 1000 * (deadline.remaining() or _STEP_MS))
                step = Deadline(step_ms, deadline.cancel)
                try:
                    login, url = self._new_login(resource, scopes, listener.redirect_uri, step)
                except RunTimeout:
                    deadline.check()
                    raise LoginFailed(f"{resource.issuer} did not answer in time") from None
                (open_browser if self._open_url is None else self._open_url)(url)
                callback = listener.wait(deadline)
            self._grants.redeem(owner, login["terms"], read_callback(login, callback))

    def forget(self, owner: Owner) -> bool:
        """Delete an owner's tokens, and say whether there were any."""
        return self._grants.forget(owner)
