"""What every HTTP client shares: the certificates that it checks servers against, and the proxy."""

import os
from collections.abc import Callable
from typing import Any

from reactcli.core.errors import UsageError

_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_OTHER_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# What a child process needs to get through the same network.
NETWORK_VARIABLES = (*_PROXIES, *map(str.lower, _PROXIES), *_VARIABLES[:2], *_OTHER_CERTIFICATES)


def ssl_context() -> Any:
    """OpenSSL's own errors name no file, so this names the variables that chose one."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        named = [f"{name}={os.environ[name]}" for name in _VARIABLES if os.environ.get(name)]
        source = ", ".join(named) or "the system"
        raise UsageError(f"Cannot load the TLS certificates ({source}): {error.strerror}.") from None


def make_client(kind: Callable[..., Any], **options: Any) -> Any:
    """An httpx2 client or transport. The proxy variables are read here, so this names those that are set."""
    import httpx2

    try:
        return kind(**options)
    except (ValueError, httpx2.InvalidURL):  # their words may quote a proxy's password
        named = [name for name in os.environ if name.upper() in _PROXIES]
        raise UsageError(
            f"The proxy settings cannot be used ({', '.join(named)}). "
            "A proxy's address begins with http://, https://, socks5:// or socks5h://."
        ) from None


def proxy_for(scheme: str, host: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
