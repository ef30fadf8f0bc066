"""Tells the numbers that are known to be harmless from those that may be a code or a key."""

import re

from trainmon.probes.masking.patterns import HIDDEN, MASK

_SHORT = 5
"""The digits of a port or of a vocabulary's size. Most codes have six or more."""
_SHORT_BESIDE_A_SECRET = 2
"""No PIN is so short, and `--num-passes 3` is."""
_SHORT_BEFORE_A_POINT = 3
"""A longer whole part would let 8462.9175 pass as a measure."""
_ROUND = 3
"""The digits before the zeros of a round number, such as 1250000."""
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORD = re.compile(
    r"\w*(pass(code|word|wd|phrase|key)?|secret|token|key|cred(ential)?)s?"
    r"|(pwd?|pin|pincode|auth|t?otp|mfa|cvv|code|salt|licen[cs]e)s?"
)
_COUNTABLE = re.compile(r"(token|key|pass|code)s?")
_QUANTITY = re.compile(
    r"(seed|step|iter|iteration|update|epoch|sample|example|timestep|frame|size|len|length|dim"
    r"|byte|count|interval|every|freq|timeout|port|lr)s?"
)
_COUNTING = ("max", "min", "num", "n", "total")

_NUMBER = r"(?<![\w.])(?:0[xXoObB][\da-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)"
_NUMBERS = re.compile(_NUMBER, re.ASCII)
_GIVEN_TO = re.compile(
    r"""\b([A-Za-z_]\w*)['"]?\]?\s*(?::[\w\[\]|., ]+=|[=!]=|[=:(])"""
    r"(?:[-\s\[({,]|\d[\w.]*(?![\w.]))*$",
    re.ASCII,
)
_LOOK_BACK = 200
"""The characters before a number in which its name is sought."""


def shown_numbers(text: str, name: str) -> str:
    """Of a number or a list of them, given to an option or a variable of that name."""
    if all(_is_harmless(each, name) for each in _NUMBERS.findall(text)):
        return text
    return MASK if mentions_a_secret(name) else HIDDEN


def without_codes(line: str, before: str = "") -> str:
    """Of a line of source. `before` is the line above, which may name what this one holds."""

    def shown(number: re.Match[str]) -> str:
        if len(number[0]) <= _SHORT_BESIDE_A_SECRET:
            return number[0]  # Most are, and the search for a name is dear.
        lead = f"{before} {line[: number.start()]}"[-_LOOK_BACK:]
        given_to = _GIVEN_TO.search(lead)
        return shown_numbers(number[0], given_to[1] if given_to else "")

    return _NUMBERS.sub(shown, line)


def mentions_a_secret(name: str) -> bool:
    """`max_tokens`, `key_dim` and `pad_token_id` only count or number such things."""
    words = _words_of(name)
    if _is_a_quantity(words) or words[-2:] in (["token", "id"], ["token", "ids"]):
        words = [each for each in words if not _COUNTABLE.fullmatch(each)]
    return any(map(_SECRET_WORD.fullmatch, words))


def _words_of(name: str) -> list[str]:
    return [each.lower() for each in _WORDS.findall(name)]


def _is_a_quantity(words: list[str]) -> bool:
    counts = any(each in _COUNTING for each in words[:-1])
    return counts or any(map(_QUANTITY.fullmatch, words[-1:]))


def _is_harmless(number: str, name: str) -> bool:
    if number[:2].lower() in ("0x", "0o", "0b"):
        digits = number[2:].replace("_", "").lower()
        is_a_bit_mask = len(digits.strip("0f")) <= 1
        return len(digits) <= _longest(name) or (is_a_bit_mask and not mentions_a_secret(name))
    whole, _, fraction = number.replace("_", "").lower().partition("e")[0].partition(".")
    if len(whole + fraction) <= _longest(name):
        return True
    if mentions_a_secret(name):
        return False
    if _is_a_quantity(_words_of(name)):
        return True
    if fraction.strip("0"):
        return len(whole) <= _SHORT_BEFORE_A_POINT
    return len(whole.rstrip("0")) <= _ROUND or int(whole or 0).bit_count() == 1


def _longest(name: str) -> int:
    return _SHORT_BESIDE_A_SECRET if mentions_a_secret(name) else _SHORT
