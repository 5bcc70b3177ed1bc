"""What the `anthropic` package's clients for Bedrock, Vertex and Foundry are given."""

import re
from dataclasses import replace
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.install import require_extra
from reactcli.core.messages import Json
from reactcli.spec.settings import Setting, Settings

BY_DEFAULT = "the default"

_AWS_CREDENTIALS = {
    "aws_access_key": "AWS_ACCESS_KEY_ID",
    "aws_secret_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "aws_profile": "AWS_PROFILE",
}
_VERTEX_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}


def reach_cloud(
    vendor: str, url: Setting | None, key: str | None, settings: Settings
) -> tuple[Setting, Json]:
    """The address, which is `url` if there is one, and the client's other arguments."""
    return {"bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}[vendor](url, key, settings)


def _bedrock(url: Setting | None, key: str | None, settings: Settings) -> tuple[Setting, Json]:
    require_extra("bedrock", "boto3", needed_by="bedrock")
    region = _label(settings, "AWS_REGION") or _label(settings, "AWS_DEFAULT_REGION")
    region = region or _region_of_profile(settings) or _missing("bedrock", "AWS_REGION", settings)
    # Only with some middleware does the client turn AWS's framing into ordinary events.
    arguments: Json = {"aws_region": region.value, "api_key": key, "middleware": [_pass_on]}
    if not key:
        arguments |= {argument: settings.get_trusted(name) for argument, name in _AWS_CREDENTIALS.items()}
        settings.hide("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    return url or Setting(f"https://bedrock-runtime.{region.value}.amazonaws.com", BY_DEFAULT), arguments


def _pass_on(request: Any, call_next: Any) -> Any:
    return call_next(request)


def _region_of_profile(settings: Settings) -> Setting | None:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        region = boto3.Session(profile_name=settings.get("AWS_PROFILE")).region_name
    except BotoCoreError as error:
        raise UsageError(f"bedrock cannot read your AWS profile: {error}.") from None
    return region and Setting(region, "your AWS profile")


def _vertex(url: Setting | None, key: str | None, settings: Settings) -> tuple[Setting, Json]:
    region = _label(settings, "CLOUD_ML_REGION") or _missing("vertex", "CLOUD_ML_REGION", settings)
    variable = "ANTHROPIC_VERTEX_PROJECT_ID"
    project = settings.find(variable) or _missing("vertex", variable, settings)
    settings.require_trust(project)
    if not key:
        require_extra("vertex", "google", "google.auth", needed_by="vertex")
    host = _VERTEX_HOSTS.get(region.value, f"{region.value}-aiplatform.googleapis.com")
    arguments = {"region": region.value, "project_id": project.value, "access_token": key}
    return url or Setting(f"https://{host}/v1", BY_DEFAULT), arguments


def _foundry(url: Setting | None, key: str | None, settings: Settings) -> tuple[Setting, Json]:
    if url is None:
        variable = "ANTHROPIC_FOUNDRY_RESOURCE"
        resource = _label(settings, variable) or _missing("foundry", variable, settings)
        url = replace(resource, value=f"https://{resource.value}.services.ai.azure.com/anthropic")
    return url, {"api_key": key}


def _label(settings: Settings, variable: str) -> Setting | None:
    """A variable that becomes part of a host's name, and so must not be able to end that name."""
    setting = settings.find(variable)
    if setting and not re.fullmatch("[A-Za-z0-9-]+", setting.value):
        raise UsageError(f"{variable} in {setting.source} may hold only letters, digits and hyphens.")
    return setting


def _missing(vendor: str, variable: str, settings: Settings) -> Setting:
    raise UsageError(f"{vendor} needs {variable}. Looked in {', '.join(settings.places)}.")
