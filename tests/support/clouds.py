"""Emulates the ways in which Bedrock and Vertex differ from Anthropic's own API."""

import base64
import json
import struct
import zlib

from tests.support.command import write
from tests.support.server import Response


def write_service_account(token_url):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    account = {"type": "service_account", "client_email": "a@example.com", "project_id": "ours"}
    return write("account.json", json.dumps({**account, "private_key": pem, "token_uri": token_url}))


def emulate_cloud(respond):
    """Wrap a request handler. Both clouds put the model in the path, and Bedrock uses binary frames."""

    def answer(request):
        if not request.path.endswith(("invoke-with-response-stream", ":streamRawPredict")):
            return respond(request)
        assert "model" not in request.body and request.body["anthropic_version"]
        response = respond(type(request)("/messages", {}, request.headers, request.body))
        if "invoke" in request.path and response.status == 200:
            frames = [encode_aws_frame(line.removeprefix("data: ").strip()) for line in response.body]
            return Response(frames, content_type="application/vnd.amazon.eventstream")
        return response

    return answer


def encode_aws_frame(event):
    headers = b"".join(
        bytes([len(name)]) + name + b"\7" + struct.pack(">H", len(value)) + value
        for name, value in ((b":message-type", b"event"), (b":event-type", b"chunk"))
    )
    payload = json.dumps({"bytes": base64.b64encode(event.encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
