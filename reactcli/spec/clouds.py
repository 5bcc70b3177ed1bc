"""Builds the arguments for the `anthropic` package's Bedrock, Vertex and Foundry clients."""

import re
from dataclasses import replace
from typing import Any

from reactcli.core.errors import UsageError
from reactcli.core.install import require_extra
from reactcli.core.messages import Json
from reactcli.spec.environment import Environment, Setting

DEFAULT_SOURCE = "the default"  # the `Setting.source` of a URL that the user did not set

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


def configure_cloud(
    vendor: str, url: Setting | None, api_key: str | None, environment: Environment
) -> tuple[Setting, Json]:
    """Return the base URL and the client's other arguments. The cloud's own URL is used if `url` is None."""
    configure = {"bedrock": _configure_bedrock, "vertex": _configure_vertex, "foundry": _configure_foundry}
    return configure[vendor](url, api_key, environment)


def _configure_bedrock(
    url: Setting | None, api_key: str | None, environment: Environment
) -> tuple[Setting, Json]:
    require_extra("bedrock", "boto3", needed_by="bedrock")
    region = (
        _find_host_label(environment, "AWS_REGION")
        or _find_host_label(environment, "AWS_DEFAULT_REGION")
        or _find_profile_region(environment)
    )
    if region is None:
        raise _build_missing_error("bedrock", "AWS_REGION", environment)
    # The client only converts AWS's stream framing into ordinary events if it has some middleware.
    arguments: Json = {"aws_region": region.value, "api_key": api_key, "middleware": [_pass_through]}
    if not api_key:
        arguments |= {argument: environment.get_trusted(name) for argument, name in _AWS_CREDENTIALS.items()}
        environment.register_secrets("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    return url or Setting(f"https://bedrock-runtime.{region.value}.amazonaws.com", DEFAULT_SOURCE), arguments


def _pass_through(request: Any, call_next: Any) -> Any:
    return call_next(request)


def _find_profile_region(environment: Environment) -> Setting | None:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        region = boto3.Session(profile_name=environment.get("AWS_PROFILE")).region_name
    except BotoCoreError as error:
        raise UsageError(f"bedrock cannot read your AWS profile: {error}.") from None
    return Setting(region, "your AWS profile") if region else None


def _configure_vertex(
    url: Setting | None, api_key: str | None, environment: Environment
) -> tuple[Setting, Json]:
    region = _find_host_label(environment, "CLOUD_ML_REGION")
    if region is None:
        raise _build_missing_error("vertex", "CLOUD_ML_REGION", environment)
    project = environment.find("ANTHROPIC_VERTEX_PROJECT_ID")
    if project is None:
        raise _build_missing_error("vertex", "ANTHROPIC_VERTEX_PROJECT_ID", environment)
    environment.require_trust(project)
    if not api_key:
        require_extra("vertex", "google", "google.auth", needed_by="vertex")
    host = _VERTEX_HOSTS.get(region.value, f"{region.value}-aiplatform.googleapis.com")
    arguments = {"region": region.value, "project_id": project.value, "access_token": api_key}
    return url or Setting(f"https://{host}/v1", DEFAULT_SOURCE), arguments


def _configure_foundry(
    url: Setting | None, api_key: str | None, environment: Environment
) -> tuple[Setting, Json]:
    if url is None:
        resource = _find_host_label(environment, "ANTHROPIC_FOUNDRY_RESOURCE")
        if resource is None:
            raise _build_missing_error("foundry", "ANTHROPIC_FOUNDRY_RESOURCE", environment)
        url = replace(resource, value=f"https://{resource.value}.services.ai.azure.com/anthropic")
    return url, {"api_key": api_key}


def _find_host_label(environment: Environment, variable: str) -> Setting | None:
    """Return a variable that becomes part of a host name, or None if it is not set.

    Raises UsageError if the value has a character that could end the host name and redirect the request.
    """
    setting = environment.find(variable)
    if setting and not re.fullmatch("[A-Za-z0-9-]+", setting.value):
        raise UsageError(f"{variable} in {setting.source} may contain only letters, digits and hyphens.")
    return setting


def _build_missing_error(vendor: str, variable: str, environment: Environment) -> UsageError:
    return UsageError(f"{vendor} needs {variable}. Looked in {', '.join(environment.sources)}.")
