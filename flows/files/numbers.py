"""Numbers as people write them, with a point or a comma as the decimal mark."""

import re
import unicodedata
from typing import Literal

from flows.files.grids import SIGNIFICANT_DIGITS

DecimalMark = Literal["point", "comma"]
Number = int | float

_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_PATTERNS = {
    name: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|(?=[{mark}]))"
        rf"(?:[{mark}](\d+))?([eE][+-]\d\d?)?",
        re.ASCII,
    )
    for name, (mark, group) in _MARKS.items()
}
_NEGATIVE = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-")
_CODE = re.compile(rf"0\d[\d ]*|\+\d+|\d{{{SIGNIFICANT_DIGITS + 1},}}", re.ASCII)
_WITH_UNIT = re.compile(r"(-?)(?:[$€£¥₹]|[A-Z]{3} ) ?([-\d][\d.,' ]*)|(-?)(\d[\d.,' ]*?) ?(?:[$€£¥₹%]| [^\W\d]{1,5})")


def is_code(text: str) -> bool:
    """Return whether these digits would lose something as a number, as 00123 or a long account number would."""
    return bool(_CODE.fullmatch(text))


def readings(text: str) -> dict[DecimalMark, Number]:
    """Return the number that the text is with each decimal mark, leaving out a mark with which it is none."""
    if len(text) > 40:
        return {}
    text, sign = unicodedata.normalize("NFKC", text), 1
    if negative := _NEGATIVE.fullmatch(text):
        text, sign = negative[negative.lastindex or 0], -1
    found: dict[DecimalMark, Number] = {}
    for name, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text.removeprefix("+")):
            whole, fraction, exponent = match.groups("")
            whole = whole if whole.isdigit() else re.sub(r"\D", "", whole)
            value = float(f"{whole}.{fraction}{exponent}") if fraction or exponent else int(whole)
            found[name] = sign * (int(value) if abs(value) < 2**53 and value == int(value) else value)
    return found


def without_unit(text: str) -> str | None:
    """Return the number in a text such as `€12.50` or `3 kg`, or None if it is no such text."""
    sign, text = ("-", text[1:-1]) if text.startswith("(") and text.endswith(")") else ("", text)
    match = _WITH_UNIT.fullmatch(text) if len(text) < 50 else None
    return sign + "".join(match.groups("")) if match else None


def unit(text: str) -> str:
    """Return what `without_unit` drops from a text."""
    return re.sub(r"[-\d.,' ()]", "", text) if without_unit(text) else ""
