"""Fake private keys in common file formats."""

import base64
import hashlib
import json
import textwrap

_BODY = base64.b64encode(b"".join(hashlib.sha256(bytes([n])).digest() for n in range(20))).decode()
KEY_LINES = textwrap.wrap(_BODY, 64)


def pem(kind="PRIVATE KEY"):
    return "\n".join([f"-----BEGIN {kind}-----", *KEY_LINES, f"-----END {kind}-----", ""])


def service_account():
    return json.dumps({"type": "service_account", "private_key": pem()}, indent=2)


def contains_key(text):
    return any(line[2:18] in text for line in KEY_LINES)
