import pytest

from reactcli.models.catalog import VENDORS
from tests.support.clouds import emulate_cloud, write_service_account
from tests.support.server import Response

API_KEYS = {
    vendor.key_variable: f"key-of-{name}-0123456789"
    for name, vendor in VENDORS.items()
    if vendor.key_variable
}
CLOUD_VARIABLES = {
    "AZURE_OPENAI_ENDPOINT": "https://ours.openai.azure.com/",
    "ANTHROPIC_FOUNDRY_RESOURCE": "ours",
    "AWS_REGION": "eu-west-1",
    "CLOUD_ML_REGION": "europe-west1",
    "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
}


@pytest.fixture
def api_keys(monkeypatch):
    for name, value in API_KEYS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def requested_urls(model, monkeypatch, api_keys, serve):
    """Reroute every request to the fake model, and return the list of the base URLs that were requested."""
    import httpx2

    urls = []
    send = httpx2.HTTPTransport.handle_request

    def reroute(transport, request):
        urls.append(f"{request.url.scheme}://{request.url.netloc.decode()}")
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=model.server_port)
        return send(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", reroute)
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
    for name, value in CLOUD_VARIABLES.items():
        monkeypatch.setenv(name, value)
    tokens = serve(lambda _: Response({"access_token": "token-of-google", "expires_in": 3600}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(write_service_account(tokens.url)))
    model.respond = emulate_cloud(model.respond)
    return urls
