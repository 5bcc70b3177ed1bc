"""Recognises the errors with which servers say that a model takes no images or PDFs."""

import re

from reactcli.core.errors import ReactError, RejectedError

# These patterns match a provider's error message, in lower case.
_UNSUPPORTED = (
    r"not (yet )?(support|allow|enabled)|unsupported (content|type|file)|only supported|that support"
)
_WRONG_SHAPE = "unknown variant|must be a string|(invalid|unknown|unsupported) (content|part|type|value)"
_ABOUT_IMAGES = "image|vision|multi.?modal"
_ABOUT_PDFS = r"pdf|\b(input_)?(file|document)s?(_data)?\b|content"


def is_image_unsupported(error: ReactError) -> bool:
    return _says_unsupported(error) and _mentions(error, f"{_ABOUT_IMAGES}|content")


def is_pdf_unsupported(error: ReactError) -> bool:
    is_refused = _says_unsupported(error) or isinstance(error, RejectedError)
    return is_refused and _mentions(error, f"{_ABOUT_PDFS}|{_ABOUT_IMAGES}")


def _says_unsupported(error: ReactError) -> bool:
    return _mentions(error, _UNSUPPORTED) or (
        isinstance(error, RejectedError) and _mentions(error, _WRONG_SHAPE)
    )


def _mentions(error: ReactError, pattern: str) -> bool:
    return bool(re.search(pattern, str(error).lower()))
