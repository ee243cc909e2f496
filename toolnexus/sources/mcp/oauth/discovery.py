"""Finding who issues a server's tokens (RFC 9728), and that issuer's endpoints (RFC 8414)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from ....base.clock import Deadline
from ....base.types import JSONObject
from ....transport.redirects import same_origin
from ....transport.wire import parse_url
from ..errors import LoginFailed, Unauthorized
from .web import Web


class Resource(NamedTuple):
    """What an MCP server says about logging in to it."""

    uri: str  # what its tokens are asked for
    issuer: str
    scopes: list[str]
    has_metadata: bool
    is_private: bool  # whether we found it on a private network


class Issuer(NamedTuple):
    """An authorization server, from metadata that has been checked."""

    id: str
    authorization_endpoint: str
    token_endpoint: str
    metadata: JSONObject


def strings(value: object) -> list[str]:
    """The strings in a value of untrusted metadata that should be a list of them."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _split(url: str) -> tuple[str, str]:
    """A URL's origin and its path. The query goes, since a server's may hold a key."""
    place = parse_url(url)
    return f"{place.origin.scheme}://{place.authority}", urlsplit(url).path.rstrip("/")


def _first_document(
    web: Web, urls: Iterable[str], key: str, deadline: Deadline
) -> JSONObject | None:
    """The first of the URLs' documents that has `key`. Some hosts answer 200 for any path."""
    outage = None
    for url in dict.fromkeys(urls):
        reply = web.get(url, deadline)
        if reply.status == 200 and key in reply.fields:
            return reply.fields
        if reply.status >= 500 or reply.status == 429:
            outage = f"{parse_url(url).authority} answered HTTP {reply.status}"
    if outage:
        raise LoginFailed(f"cannot fetch what a login needs: {outage}")
    return None


def find_resource(web: Web, server_url: str, refusal: Unauthorized, deadline: Deadline) -> Resource:
    """Read the metadata that a refusal points to, or else that at the well-known places."""
    origin, path = _split(server_url)
    root = f"{origin}/.well-known/oauth-protected-resource"
    named = refusal.challenge.get("resource_metadata")
    metadata = _first_document(web, [named] if named else [root + path, root], "resource", deadline)
    if metadata is None and named:
        raise LoginFailed(f"{refusal}, but its resource_metadata cannot be read")
    if metadata is None:  # by 2025-03-26, which many servers still follow, it is its own issuer
        return Resource(origin + path, origin, [], False, refusal.is_private)
    # A server that could name another's URI would be sent a token that works at the other.
    uri = metadata["resource"]
    is_ours = isinstance(uri, str) and same_origin(uri, server_url)
    if not is_ours or not f"{path}/".startswith(f"{_split(uri)[1]}/"):
        raise LoginFailed(f"the server's metadata is for another resource than {origin + path}")
    issuers = strings(metadata.get("authorization_servers"))
    if not issuers:
        raise LoginFailed("PRM lists no authorization_servers")
    issuer = web.check_url(issuers[0], "the authorization server")
    scopes = strings(metadata.get("scopes_supported"))
    return Resource(uri, issuer, scopes, True, refusal.is_private)


def find_issuer(web: Web, resource: Resource, deadline: Deadline) -> Issuer:
    """Read and check the metadata of a resource's authorization server."""
    origin, path = _split(resource.issuer)
    urls = [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]
    metadata = _first_document(web, urls, "issuer", deadline)
    if metadata is None and resource.has_metadata:
        raise LoginFailed(f"the authorization server {resource.issuer} has no metadata")
    if metadata is None:
        raise LoginFailed(
            "HTTP 401: the server wants credentials, but offers no OAuth login; give it "
            '"headers": {"Authorization": "Bearer ${TOKEN}"}'
        )
    # With no path, the two spellings are one URL, and servers on the official SDKs mix them.
    spellings = (resource.issuer,) if path else (resource.issuer, origin, origin + "/")
    if metadata["issuer"] not in spellings:
        raise LoginFailed(f"the metadata of {resource.issuer} names another issuer")
    if "S256" not in strings(metadata.get("code_challenge_methods_supported")):
        raise LoginFailed("authorization server does not advertise PKCE S256; refusing")
    return Issuer(
        metadata["issuer"],
        web.check_url(metadata.get("authorization_endpoint"), "the authorization_endpoint"),
        web.check_url(metadata.get("token_endpoint"), "the token_endpoint"),
        metadata,
    )
