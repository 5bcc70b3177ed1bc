"""The one definition of a secret: by its name, by its location and by its content.

The file tools, attachments, search, the sandbox, snapshots and masking all ask this package.
"""

from reactcli.guard.secrets.content import HIDDEN, mask_private_keys, without_credentials
from reactcli.guard.secrets.diffs import DiffFilter
from reactcli.guard.secrets.files import (
    SETTINGS_FILES,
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
    "SETTINGS_FILES",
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
    "without_credentials",
]
