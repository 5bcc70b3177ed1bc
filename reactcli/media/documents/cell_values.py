"""Formats a cell's number or date as text, from its stored value and its displayed text."""

import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

MAX_DURATION_DAYS = 366  # a larger value with a time format is treated as a date

# A single number with its prefix and suffix. The suffix may be a unit that contains a digit, such as "m2".
_DISPLAYED_NUMBER = re.compile(
    r"(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?)(\s*(?![eE][-+]?\d)[^\W\d].*|\D*)", re.DOTALL
)
_WHOLE_NUMBER = re.compile(r"\d*|\d{1,3}(?:\D\d{2,3})*\D\d{3}")
# Displayed text that adds nothing to the value: scientific notation, a fraction, or a filler such as "###".
_REDUNDANT_DISPLAY = re.compile(r"[-−]?[\d.,]+[eE][-+]?\d+|[-−\d]*\s*\d+/\d+|[-–#\s$€£¥]*")
_NOT_A_DIGIT = re.compile(r"\D")
_CURRENCY = re.compile("[$€£¥₹₩₽₺₪]")
_MINUS = re.compile(r"^\W*[-−(]|[-−]\W*$")
_LINK_FORMULA = re.compile(r'(?:\w+:)?=?\s*HYPERLINK\(\s*(?:"([^"]+)"\s*[,;)])?', re.IGNORECASE)


class _DisplayedNumber(NamedTuple):
    """The parts of a cell's displayed text, when that text shows the cell's value, possibly rounded."""

    digits: str  # with a sign and a decimal point, but without thousands separators
    percent: str  # "%" if the value is displayed as a percentage, and otherwise ""
    prefix: str  # such as "INV-"
    suffix: str  # the unit, with a leading space


def format_plain_number(value: float) -> str:
    if value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    return f"{value:.15g}"  # a spreadsheet keeps 15 significant digits


def format_number(
    value: float, displayed: str, is_scaled: bool, digits_only: bool, decimal_marks: str = ".,"
) -> str:
    """Return a cell's exact value with its unit, or with `digits_only` just the digits that are displayed.

    A scaled number format displays thousands or millions, so its unit does not apply to the exact value.
    `decimal_marks` are the characters that may be the decimal point in `displayed`.
    """
    displayed = displayed.strip()
    exact = format_plain_number(value)
    if displayed == exact or abs(value) > 2**53:
        return exact
    if is_scaled:
        currency = _CURRENCY.search(displayed)
        return f"{exact} {currency[0]}" if currency and not digits_only else exact
    if parsed := _parse_displayed_number(value, displayed, decimal_marks):
        if digits_only:
            return parsed.digits + parsed.percent
        if parsed.percent:
            exact = f"{value * 100:.15g}"
        is_zero = not float(parsed.digits)
        # The signs differ if the format shows the sign as a word, such as "loss".
        if not is_zero and (value < 0) != bool(_MINUS.search(displayed)):
            return f"{exact}{parsed.percent} (shown as {displayed})"
        if float(parsed.digits) == float(exact):
            exact = parsed.digits
        return f"{parsed.prefix}{exact}{parsed.percent}{parsed.suffix}"
    if re.fullmatch(r"[-+()\d\s]+", displayed) and _NOT_A_DIGIT.sub("", displayed).endswith(exact):
        return displayed  # a telephone number, or a code
    if digits_only or _REDUNDANT_DISPLAY.fullmatch(displayed):
        return exact
    return f"{exact} (shown as {displayed})"


def _parse_displayed_number(value: float, displayed: str, decimal_marks: str) -> _DisplayedNumber | None:
    """Split a cell's displayed text into its parts, or return None if the text does not show `value`."""
    match = _DISPLAYED_NUMBER.fullmatch(displayed)
    if not match:
        return None
    prefix, number, suffix = match.groups()
    # A percent sign can also be literal text, which does not multiply the value by 100.
    percent_options = ("%", "") if "%" in displayed else ("",)
    for percent in percent_options:
        expected = abs(value) * 100 if percent else abs(value)
        for decimal_mark in decimal_marks:
            whole, _, decimals = number.partition(decimal_mark)
            if (decimals and not decimals.isdecimal()) or not _WHOLE_NUMBER.fullmatch(whole):
                continue
            whole = _NOT_A_DIGIT.sub("", whole) or "0"
            digits = f"{whole}.{decimals}" if decimals else whole
            if abs(float(digits) - expected) <= 0.5 * 10 ** -len(decimals) + expected * 1e-14:
                sign = "-" if value < 0 else ""
                return _DisplayedNumber(sign + digits, percent, *_normalize_affixes(prefix, suffix, percent))
    return None


@lru_cache(256)
def _normalize_affixes(prefix: str, suffix: str, percent: str) -> tuple[str, str]:
    """Return the prefix and suffix without the number's sign, and with a currency symbol in the suffix."""
    currency = ""
    if not any(map(str.isalpha, prefix)):
        currency = "".join(_CURRENCY.findall(prefix))
    prefix = prefix.replace(currency, "").replace(percent, "").lstrip("-−+( ")
    unit = suffix.replace(percent, "").strip().rstrip("-−). ")
    return prefix, "".join(f" {part}" for part in (currency, unit) if part)


def find_formula_url(formula: str) -> str:
    """Return a HYPERLINK formula's URL, the formula itself if the URL is computed, or "" for any other."""
    match = _LINK_FORMULA.match(formula)
    if not match:
        return ""
    return match[1] or formula


def format_date(value: datetime) -> str:
    """Return an ISO date, followed by the time unless it is midnight. Times are rounded to milliseconds."""
    value += timedelta(microseconds=round(value.microsecond, -3) - value.microsecond)
    return value.date().isoformat() if value.time() == time() else str(value)


def format_duration(duration: timedelta, hour_digits: int = 1) -> str:
    milliseconds = round(abs(duration.total_seconds()) * 1000)
    minutes, seconds = divmod(milliseconds // 1000, 60)
    sign = "-" if duration < timedelta() else ""
    fraction = f".{milliseconds % 1000:03}".rstrip("0").rstrip(".")
    return f"{sign}{minutes // 60:0{hour_digits}}:{minutes % 60:02}:{seconds:02}{fraction}"
