"""A cell's number or date as text, from its value and from what the spreadsheet shows of it."""

import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

LONGEST_DURATION_DAYS = 366  # a larger value in the format of a time is a date

# One number, with what stands before and after it. A unit may hold a digit, as m2 does.
_SHOWN = re.compile(r"(\D*?)([.,]?\d(?:[\d.,'’\s]*\d)?)(\s*(?![eE][-+]?\d)[^\W\d].*|\D*)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"\d*|\d{1,3}(?:\D\d{2,3})*\D\d{3}")
_SAME_AS_THE_VALUE = re.compile(r"[-−]?[\d.,]+[eE][-+]?\d+|[-−\d]*\s*\d+/\d+|[-–#\s$€£¥]*")
_NOT_A_DIGIT = re.compile(r"\D")
_CURRENCY = re.compile("[$€£¥₹₩₽₺₪]")
_MINUS = re.compile(r"^\W*[-−(]|[-−]\W*$")
_LINK_FORMULA = re.compile(r'(?:\w+:)?=?\s*HYPERLINK\(\s*(?:"([^"]+)"\s*[,;)])?', re.IGNORECASE)


class _Reading(NamedTuple):
    """What a cell shows, where that is its value, rounded or not."""

    digits: str  # with a sign and a decimal point, and without separators of thousands
    percent: str  # the sign, if it shows hundredths
    before: str  # such as INV-
    after: str  # its unit, with a space before it


def plain_number(value: float) -> str:
    if value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    return f"{value:.15g}"  # a spreadsheet keeps 15 digits


def number_text(value: float, shown: str, is_scaled: bool, digits_only: bool, points: str = ".,") -> str:
    """The exact value with its unit, or with `digits_only` the digits that are shown.

    A scaled format shows thousands or millions, so its unit is not that of the value.
    `points` are the characters that may be the decimal point in `shown`.
    """
    shown, exact = shown.strip(), plain_number(value)
    if shown == exact or abs(value) > 2**53:
        return exact
    if is_scaled:
        currency = _CURRENCY.search(shown)
        return f"{exact} {currency[0]}" if currency and not digits_only else exact
    if reading := _reading(value, shown, points):
        if digits_only:
            return reading.digits + reading.percent
        if reading.percent:
            exact = f"{value * 100:.15g}"
        is_zero = not float(reading.digits)
        if not is_zero and (value < 0) != bool(_MINUS.search(shown)):  # a word such as "loss" may be its sign
            return f"{exact}{reading.percent} (shown as {shown})"
        if float(reading.digits) == float(exact):
            exact = reading.digits
        return f"{reading.before}{exact}{reading.percent}{reading.after}"
    if re.fullmatch(r"[-+()\d\s]+", shown) and _NOT_A_DIGIT.sub("", shown).endswith(exact):
        return shown  # a telephone number, or a code
    if digits_only or _SAME_AS_THE_VALUE.fullmatch(shown):
        return exact
    return f"{exact} (shown as {shown})"


def _reading(value: float, shown: str, points: str) -> _Reading | None:
    if not (found := _SHOWN.fullmatch(shown)):
        return None
    before, number, after = found.groups()
    for percent in ("%", "") if "%" in shown else ("",):
        wanted = abs(value) * 100 if percent else abs(value)
        for point in points:
            whole, _, decimals = number.partition(point)
            if (decimals and not decimals.isdecimal()) or not _WHOLE_NUMBER.fullmatch(whole):
                continue
            whole = _NOT_A_DIGIT.sub("", whole) or "0"
            digits = f"{whole}.{decimals}" if decimals else whole
            if abs(float(digits) - wanted) <= 0.5 * 10 ** -len(decimals) + wanted * 1e-14:
                sign = "-" if value < 0 else ""
                return _Reading(sign + digits, percent, *_around(before, after, percent))
    return None


@lru_cache(256)
def _around(before: str, after: str, percent: str) -> tuple[str, str]:
    """Without the number's sign. A currency's symbol goes after it, wherever it is shown."""
    currency = "".join(_CURRENCY.findall(before)) if not any(map(str.isalpha, before)) else ""
    before = before.replace(currency, "").replace(percent, "").lstrip("-−+( ")
    units = " ".join(filter(None, [currency, after.replace(percent, "").strip().rstrip("-−). ")]))
    return before, f" {units}" if units else ""


def address_in_formula(formula: str) -> str:
    """Of a HYPERLINK formula, and otherwise empty. An address that is worked out stands as its formula."""
    if not (found := _LINK_FORMULA.match(formula)):
        return ""
    return found[1] or formula


def date_text(moment: datetime) -> str:
    moment += timedelta(microseconds=round(moment.microsecond, -3) - moment.microsecond)
    return moment.date().isoformat() if moment.time() == time() else str(moment)


def duration_text(duration: timedelta, hour_digits: int = 1) -> str:
    milliseconds = round(abs(duration.total_seconds()) * 1000)
    minutes, seconds = divmod(milliseconds // 1000, 60)
    sign = "-" if duration < timedelta() else ""
    fraction = f".{milliseconds % 1000:03}".rstrip("0").rstrip(".")
    return f"{sign}{minutes // 60:0{hour_digits}}:{minutes % 60:02}:{seconds:02}{fraction}"
