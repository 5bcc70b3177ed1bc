"""The single definition of a secret, detected by name, by location or by content.

The file tools, attachments, search, the sandbox, snapshots and masking all use this package.
"""

from reactcli.guard.secrets.content import HIDDEN, mask_private_keys, strip_credentials
from reactcli.guard.secrets.diffs import DiffFilter
from reactcli.guard.secrets.files import (
    PACKAGE_CONFIG_FILES,
    SecretFiles,
    has_secret_content,
    has_secret_name,
    is_secret_content,
    is_secret_file,
)
from reactcli.guard.secrets.masking import Mask, Secrets, masked
from reactcli.guard.secrets.names import (
    environment_without_credentials,
    is_dotenv,
    is_secret_entry,
    is_secret_variable,
    is_source_file,
    names_a_secret,
)

__all__ = [
    "HIDDEN",
    "PACKAGE_CONFIG_FILES",
    "DiffFilter",
    "Mask",
    "SecretFiles",
    "Secrets",
    "environment_without_credentials",
    "has_secret_content",
    "has_secret_name",
    "is_dotenv",
    "is_secret_content",
    "is_secret_entry",
    "is_secret_file",
    "is_secret_variable",
    "is_source_file",
    "mask_private_keys",
    "masked",
    "names_a_secret",
    "strip_credentials",
]
