"""Taking secrets out of what a tool read, before a model or a trace sees it.

A secret is known by the name that it is stored under, or by the format that its issuer gives it. Every pattern is
bounded or starts only once in a word, so the cost is linear in the text.
"""

import re
from typing import Any

from qadra.connections.secrets import MASK

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pwd|pass)|secret|token|credentials?|cookie|authorization|signature"
    r"|(?:api|access|private|secret|account|signing|encryption|license)[_. -]?key|session[_.-]?id)"
)
_SECRET_KEY = re.compile(rf"{_NAME}$", re.IGNORECASE)
_QUOTED = r"""\\"(?:(?!\\").){0,4096}|"(?:[^"\\\n]|\\.){0,4096}|'[^'\n]{0,4096}"""

_AFTER_PREFIX = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"""((?:authorization|cookie)(?:\\?["'])?[ \t]{0,8}[:=][ \t]{0,8}\[?(?:\\?["'])?)(?!redacted\])[^\n"'\\]+""",
        r"(://[^\s/:@]{0,256}:)[^\s/]{1,512}(?=@)",
        r"(\bbearer[ \t]{1,8})(?=[a-z]{0,64}[\d._~+/=-][\w.~+/=-]|[a-z]{20})[\w.~+/=-]{8,}",
    )
]
_NAMED = re.compile(
    rf"""({_NAME}(?:\\?["'])?[ \t]{{0,8}}(?:=>|[:=])[ \t]{{0,8}}|(?<![\w-])--[\w-]{{0,32}}{_NAME}[ \t]{{1,8}}"""
    rf"""|\b(?:password|identified by)[ \t]{{1,8}}(?='))(?!\[redacted\])({_QUOTED}|[^\s"'&]+)""",
    re.IGNORECASE,
)
_KNOWN_FORMATS = re.compile(
    r"-----BEGIN [A-Z ]{0,32}PRIVATE KEY[A-Z ]{0,8}-----(?s:.*?)(?:-----END [A-Z ]{0,64}-----|\Z)"
    r"|(?<![\w-])(?:"
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}"
    r"|(?:sk-|[sr]k_live_|[sr]k_test_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|hf_|npm_|qadra_)[\w-]{20,}"
    r")"
)


def redact(value: Any) -> Any:
    """Return a copy of this text or JSON value, with `[redacted]` in place of each secret."""
    if isinstance(value, str):
        text = _KNOWN_FORMATS.sub(MASK, value)
        for pattern in _AFTER_PREFIX:
            text = pattern.sub(rf"\1{MASK}", text)
        return _NAMED.sub(_masked, text)
    if isinstance(value, dict):
        return {key: MASK if _is_secret(key, inner) else redact(inner) for key, inner in value.items()}
    return [redact(inner) for inner in value] if isinstance(value, list) else value


def _is_secret(key: str, value: Any) -> bool:
    return bool(value and not isinstance(value, bool) and _SECRET_KEY.search(key[-64:]))


def _masked(match: re.Match[str]) -> str:
    prefix, value = match.groups()
    return prefix + next((quote for quote in ('\\"', '"', "'") if value.startswith(quote)), "") + MASK
