"""The single definition of a secret, detected by name, by location or by content.

The file tools, attachments, search, the sandbox, snapshots and masking all use this package.
"""

from reactcli.guard.secrets.content import MASK_PLACEHOLDER, mask_private_keys, strip_credentials
from reactcli.guard.secrets.diffs import DiffFilter
from reactcli.guard.secrets.files import (
    PACKAGE_CONFIG_FILES,
    SecretFiles,
    has_secret_content,
    has_secret_name,
    is_secret_content,
    is_secret_file,
)
from reactcli.guard.secrets.mask import Mask, Secrets, mask_json, no_mask
from reactcli.guard.secrets.names import (
    is_dotenv,
    is_secret_entry,
    is_secret_variable,
    is_secret_variable_name,
    is_source_file,
    sanitize_environment,
)

__all__ = [
    "MASK_PLACEHOLDER",
    "PACKAGE_CONFIG_FILES",
    "DiffFilter",
    "Mask",
    "SecretFiles",
    "Secrets",
    "has_secret_content",
    "has_secret_name",
    "is_dotenv",
    "is_secret_content",
    "is_secret_entry",
    "is_secret_file",
    "is_secret_variable",
    "is_secret_variable_name",
    "is_source_file",
    "mask_json",
    "mask_private_keys",
    "no_mask",
    "sanitize_environment",
    "strip_credentials",
]
