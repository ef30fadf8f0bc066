"""Shows a name that the job chose, such as a dict's key, only if it is known to be harmless."""

import re

from trainmon.probes.masking.patterns import HIDDEN, mask_text

_LONGEST_NAME = 64
"""PyG joins three names into one key, and those fit."""
_MOST_DIGITS = 8
"""In all of a name, so that `1234-5678-9012` does not pass as three sizes."""
_INDEX = re.compile(r"[0-9]{1,5}")
_SEPARATORS = re.compile(r"[-_./<># ]+")
_WORD = r"(?:[A-Z]{0,5}[a-z]{2,20}(?![a-z])|[A-Z]{1,12}(?![A-Z])|[a-z](?![a-z]))"
_SIZE = r"[0-9]{1,4}(?:x[0-9]{1,4}){0,2}[a-z]?"
_CAMEL = r"(?:[A-Z][a-z]{2,20}(?![a-z])|[A-Z]{2,5}(?![A-Za-z]))"
_PART = re.compile(rf"{_WORD}?{_CAMEL}*(?:{_SIZE}{_CAMEL}*)?|[a-z]{{1,12}}2[a-z]{{1,12}}|L?ReLU6?")
_LETTERED = re.compile(r"[a-z]{2,12}[A-Z]")  # As in a GAN's `netG`.
"""As in `encoder`, `conv3x3`, `Conv2dNormActivation` and `seq2seq`."""
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)


def shown_name(name: str) -> str:
    """`name` if it is an index, or is made of words and small numbers. Otherwise `HIDDEN`."""
    return name if is_harmless_name(name) else HIDDEN


def shown_key(key: str, place: int) -> str:
    """For one step of a dotted path. A hidden key has its place, which tells it from others."""
    is_one_name = {".", " ", "/"}.isdisjoint(key)  # Not a sample's sentence or file.
    return key if is_one_name and is_harmless_name(key) else f"{HIDDEN}{place}"


def is_harmless_name(name: str) -> bool:
    if _INDEX.fullmatch(name):
        return True
    if len(name) > _LONGEST_NAME or sum(map(str.isdigit, name)) > _MOST_DIGITS:
        return False
    if _UNPRONOUNCEABLE.search(name) or mask_text(name) != name:
        return False
    return all(_PART.fullmatch(e) or _LETTERED.fullmatch(e) for e in _SEPARATORS.split(name))
