"""Applies `[providers]` tables, which add providers or override the built-in ones."""

from collections.abc import Mapping
from dataclasses import replace

from reactcli.core.files import get_user_directory
from reactcli.core.text_encoding import read_text
from reactcli.models.catalog import VENDORS, Vendor
from reactcli.spec.agentfile import AgentFile, read_agent_file


def load_user_vendors() -> Mapping[str, Vendor]:
    """Return the built-in providers plus those in the user's own tools.toml, which apply to every project."""
    path = get_user_directory("config") / "tools.toml"
    # The file is only parsed if it mentions providers, so that an error in it does not break other projects.
    if path.is_file() and "providers" in read_text(path):
        return apply_provider_tables(VENDORS, read_agent_file(path))
    return VENDORS


def apply_provider_tables(known: Mapping[str, Vendor], file: AgentFile) -> dict[str, Vendor]:
    """Return a copy of `known` with the file's `[providers]` tables applied."""
    vendors = dict(known)
    for name, table in file.config.providers.items():
        if name not in known and not table.base_url:
            raise file.build_error(("providers", name), "needs a base_url.")
        vendor = known.get(name) or Vendor("openai-chat", needs_key=False, pdfs=True)
        if table.wire and vendor.cloud and table.wire != vendor.wire:
            raise file.build_error(("providers", name, "wire"), f"can only be {vendor.wire!r}.")
        if table.base_url and table.base_url != vendor.url:  # inherited headers were meant for the old URL
            vendor = replace(vendor, headers={})
        if table.base_url:
            vendor = replace(vendor, url=table.base_url, url_variable=None)
        if table.key:
            vendor = replace(vendor, key_variable=table.key, needs_key=True)
        headers = {**vendor.headers, **table.headers}
        vendors[name] = replace(vendor, wire=table.wire or vendor.wire, headers=headers, is_from_table=True)
    return vendors
