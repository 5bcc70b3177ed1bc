"""`reactcli login` and `logout`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.models.catalog import Vendor
    from reactcli.spec.environment import Environment


def login(
    context: typer.Context,
    provider: Annotated[str | None, typer.Argument(help="A provider, such as anthropic or tavily.")] = None,
) -> int:
    """Save an API key, typed without echo or piped in."""
    from reactcli.cli import bootstrap
    from reactcli.spec import saved_keys
    from reactcli.spec.providers import load_user_vendors
    from reactcli.ui.plain import stdin, stdout

    if context.args:
        raise UsageError(
            "Type the key at the prompt, or pipe it in. An argument stays in your shell's history."
        )
    environment = bootstrap.load_environment()
    vendors = load_user_vendors()
    variables = saved_keys.list_key_variables(vendors)
    if provider is None and stdin().isatty():
        provider = _pick_provider(variables)
    if provider is not None:
        provider = _check_provider(provider, variables)
    key = saved_keys.parse_key(_read_key(provider or ""))
    owner = next(
        (name for name, vendor in vendors.items() if vendor.key_prefix and key.startswith(vendor.key_prefix)),
        None,
    )
    provider = provider or owner
    if provider is None:
        raise UsageError(f"Name the key's provider, as in `reactcli login openai`: {', '.join(variables)}.")
    variable = variables[provider]
    saved_keys.save_key(environment.user_file, variable, key)
    stdout().line(f"Saved {variable} in {environment.user_file}.")
    if owner and owner != provider and provider in vendors and vendors[provider].key_prefix:
        stdout().line(f"It looks like a key for {owner}. If it is, run `reactcli logout {provider}`.")
    _warn_if_set_elsewhere(variable, environment, "is used instead")
    if provider in vendors:
        stdout().line(_describe_next_step(provider, vendors[provider]))
    return 0


def logout(
    context: typer.Context, provider: Annotated[str, typer.Argument(help="The provider whose key to remove.")]
) -> int:
    """Remove a key that `login` saved."""
    from reactcli.cli import bootstrap
    from reactcli.spec import saved_keys
    from reactcli.spec.providers import load_user_vendors
    from reactcli.ui.plain import stdout

    if context.args:
        raise UsageError("Name one provider, and nothing else.")
    environment = bootstrap.load_environment()
    variables = saved_keys.list_key_variables(load_user_vendors())
    variable = variables[_check_provider(provider, variables)]
    if saved_keys.remove_key(environment.user_file, variable):
        stdout().line(f"Removed {variable} from {environment.user_file}.")
    else:
        stdout().line(f"{environment.user_file} has no {variable}.")
    _warn_if_set_elsewhere(variable, environment, "still applies")
    return 0


def _check_provider(text: str, variables: dict[str, str]) -> str:
    provider = text.strip().removesuffix(":")
    for name in (provider, provider.lower()):
        if name in variables:
            return name
    # The argument is not repeated, since it may be the key itself.
    raise UsageError(f"The argument must be a provider that takes a key: {', '.join(variables)}.")


def _pick_provider(variables: dict[str, str]) -> str:
    from reactcli.ui.pickers import pick

    provider = pick(
        sys.stderr, "Which provider is the key for? (↑ ↓ Enter, or Esc)", {n: n for n in variables}
    )
    if provider is None:
        raise typer.Abort
    return provider


def _read_key(provider: str) -> str:
    from getpass import getpass

    from reactcli.core.text_encoding import read_stream
    from reactcli.ui.plain import stdin

    if not stdin().isatty():
        return read_stream(stdin(), "stdin")
    try:
        return getpass(f"API key for {provider} (not shown): ")
    except EOFError:
        return ""


def _warn_if_set_elsewhere(variable: str, environment: "Environment", effect: str) -> None:
    from reactcli.ui.plain import warn

    setting = environment.find(variable)
    if setting and setting.source != str(environment.user_file):
        warn(f"{variable} is also set in {setting.source}, and that one {effect}.")


def _describe_next_step(provider: str, vendor: "Vendor") -> str:
    from reactcli.spec.credentials import describe_model_choice

    if provider in ("anthropic", "openai"):
        return f"To check that it works, run `reactcli doctor --live -m {provider}`."
    return describe_model_choice(provider, vendor)
