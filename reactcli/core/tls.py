"""The certificates that every HTTPS client checks servers against."""

import os
from typing import Any

from reactcli.core.errors import UsageError

_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")


def ssl_context() -> Any:
    """OpenSSL's own errors name no file, so this names the variables that chose one."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        named = [f"{name}={os.environ[name]}" for name in _VARIABLES if os.environ.get(name)]
        source = ", ".join(named) or "the system"
        raise UsageError(f"Cannot load the TLS certificates ({source}): {error.strerror}.") from None
