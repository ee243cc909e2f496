"""The authorities that the environment says to trust. Loaded with the first https request."""

from __future__ import annotations

import os
import ssl
import stat
from functools import lru_cache

from ..base.errors import UsageError
from ..base.threads import ProcessLock

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_loading = ProcessLock()


def ca_bundle() -> str | None:
    """The file or folder of authorities that replaces the system's, if one is named."""
    for name in _CA_VARIABLES:
        if path := os.environ.get(name):
            if not os.access(path, os.F_OK):  # `os.path.exists` would swallow a TimeoutError
                raise UsageError(f"{name} names {path!r}, which does not exist")
            return path
    return None


def tls_context() -> ssl.SSLContext:
    """One context for the process: making it costs as much as ten handshakes."""
    with _loading():
        return _load_context(ca_bundle(), os.environ.get("SSL_CERT_DIR"))


@lru_cache(maxsize=1)
def _load_context(bundle: str | None, folder: str | None) -> ssl.SSLContext:
    try:
        if bundle and stat.S_ISDIR(os.stat(bundle).st_mode):
            bundle, folder = None, bundle
        # With no bundle, OpenSSL reads SSL_CERT_DIR itself, beside the system's file.
        only_folder = folder if bundle or folder != os.environ.get("SSL_CERT_DIR") else None
        context = ssl.create_default_context(cafile=bundle, capath=only_folder)
    except OSError as error:
        raise UsageError(f"cannot load PEM certificates from {bundle!r}: {error}") from None
    context.set_alpn_protocols(["http/1.1"])
    return context
