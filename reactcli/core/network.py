"""The TLS certificate and proxy configuration that all HTTP clients share."""

import os
from collections.abc import Callable
from typing import Any

from reactcli.core.errors import UsageError

_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_SSL_VARIABLES = (*_CERTIFICATE_VARIABLES, "SSLKEYLOGFILE")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CA_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# The environment variables that a child process needs to use the same proxy and certificates.
NETWORK_VARIABLES = (
    *_PROXY_VARIABLES,
    *map(str.lower, _PROXY_VARIABLES),
    *_CERTIFICATE_VARIABLES,
    *_CA_BUNDLE_VARIABLES,
)


def create_ssl_context() -> Any:
    """Return an SSL context. Raises UsageError if the certificates cannot be loaded.

    OpenSSL's errors do not name the file, so the message lists the environment variables that selected it.
    """
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        variables = [f"{name}={os.environ[name]}" for name in _SSL_VARIABLES if os.environ.get(name)]
        source = ", ".join(variables) or "the system"
        raise UsageError(f"Cannot load the TLS certificates ({source}): {error.strerror}.") from None


def make_client(factory: Callable[..., Any], **options: Any) -> Any:
    """Create an httpx2 client or transport by calling `factory`.

    httpx2 reads the proxy variables at this point. If one is invalid, a UsageError lists all that are set.
    """
    import httpx2

    try:
        return factory(**options)
    except (ValueError, httpx2.InvalidURL):  # the original message may contain a proxy's password
        variables = [name for name in os.environ if name.upper() in _PROXY_VARIABLES]
        raise UsageError(
            f"The proxy settings cannot be used ({', '.join(variables)}). "
            "A proxy's address begins with http://, https://, socks5:// or socks5h://."
        ) from None


def find_proxy(scheme: str, host: str) -> str | None:
    """Return the URL of the proxy to use for a host, or None to connect directly."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
