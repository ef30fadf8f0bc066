"""Makes text from the job printable, and masks what is named or shaped like a secret.

Patterns miss things, so source and commands first go through `literals` and `arguments`.
"""

import re

MASK = "***"
HIDDEN = "\N{HORIZONTAL ELLIPSIS}"
"""Stands for text that is not known to be harmless."""

# `token` must end the word, so that `tokenizer` and `max_tokens` stay readable.
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization"
    r"|(?:api|access|secret|private|wandb|license)[-_]?key)"
)
_SECRET_SETTING = re.compile(
    rf"(?i)(?:{_NAME}|passcode|(?<![a-z])(?:pass|pwd?|pin|key|auth|otp))[-_]?\d*$"
)
_WORD = re.compile(r"([A-Z]?[a-z]+([A-Z][a-z]{2,})*|[A-Z]+|[a-z]\d[a-z]{1,3})?(\d{1,3}[a-z]?)?")
_LONGEST_WORD = 20
_PATTERNS = (
    (re.compile(r"(://)[^/\s'\"]+@"), rf"\1{MASK}@"),
    (re.compile(rf"(?i)([?&][\w-]*(?:{_NAME}|key|sig|signature)=)[^&\s'\"]+"), rf"\1{MASK}"),
    (
        re.compile(rf"(?i)((?:{_NAME}|login\(\s*key)['\"]?\]?\s*[=:]\s*[a-z]?(['\"])).+?(\2|$)"),
        rf"\1{MASK}\3",
    ),
    (re.compile(r"(?i)(bearer\s+)[\w.~+/=-]{8,}"), rf"\1{MASK}"),
    (re.compile(r"\b(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_\w{20,}|sk-[\w-]{20,}|AKIA\w{16})"), MASK),
)
_QUOTED = r"""[a-z]?(?P<quote>['"])(?!-).+?(?:(?P=quote)|$)"""
_IN_SOURCE = (
    # As a default: getenv("HF_TOKEN", "x"), add_argument("--token", default="x"), token: str = "x".
    re.compile(
        rf"""(?i)(?P<lead>(?:env\w*|\.setdefault|\.get)\(['"]\w*{_NAME}['"],\s*){_QUOTED}"""
    ),
    re.compile(rf"""(?i)(?P<lead>{_NAME}['"].*?default\s*=\s*){_QUOTED}"""),
    re.compile(rf"(?i)(?P<lead>{_NAME}\s*:\s*[\w\[\]| .]+=\s*){_QUOTED}"),
)
_VALUE_FOLLOWS = re.compile(rf"""(?i){_NAME}['"]?\]?\s*(?:[=:]\s*[(\\]?|,)\s*$""")
_BARE_STRING = re.compile(rf"^(?P<lead>\s*(?:default\s*=\s*)?){_QUOTED}(?=[,)\s]*$)")
_IN_A_COMMENT = re.compile(rf"(?i)(#.*{_NAME}\s*[=:]\s*)[^\s'\"]+")
_IN_CAPITALS = re.compile(r"""(['"][^'"]*\b[A-Z_]*(?:TOKEN|SECRET|PASSWORD|_KEY)=)[^\s'"{]+""")
_RANDOM = re.compile(r"(?<![\w/.-])(?=[A-Za-z+]*\d)(?=[\d+]*[A-Za-z])[A-Za-z0-9+]{32,}(?![\w/.-])")
_KEY_MATERIAL = re.compile(r"^(\s*)(?=.*\d)[A-Za-z0-9+/]{60,}={0,2}$")
_PLAIN_DEVICE = re.compile(r"(?!.*://)([\w.-]+@)?[\w./:\[\]-]+")


def printable(text: str) -> str:
    """Replaces control characters and undecodable bytes, which terminals and JSON reject."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() else " " if char.isspace() else "\N{REPLACEMENT CHARACTER}"
        for char in text
    )


def mask_text(text: str) -> str:
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return printable(text)


def mask_source(line: str, before: str = "") -> str:
    """`before` is the line above, which may name the secret that this one holds."""
    for pattern in (*_IN_SOURCE, *([_BARE_STRING] if _VALUE_FOLLOWS.search(before) else [])):
        line = pattern.sub(rf"\g<lead>\g<quote>{MASK}\g<quote>", line)
    for pattern in (_IN_A_COMMENT, _IN_CAPITALS, _KEY_MATERIAL):
        line = pattern.sub(rf"\1{MASK}", line)
    return mask_text(_RANDOM.sub(MASK, line))


def mask_argument(argument: str, previous: str) -> str:
    is_a_value = previous.startswith("-") and "=" not in previous and not argument.startswith("--")
    if is_a_value and names_a_secret(previous) and not is_a_switch(argument):
        return MASK
    return mask_text(_RANDOM.sub(MASK, argument))


def shown_device(name: str) -> str:
    """A FUSE or network mount may be named by a URL or by options, with credentials in them."""
    return mask_text(name) if _PLAIN_DEVICE.fullmatch(name) else HIDDEN


def is_a_switch(value: str) -> bool:
    return value.lower() in ("true", "false", "none", "null")


def names_a_secret(setting: str) -> bool:
    return _SECRET_SETTING.search(setting) is not None


def is_wordlike(name: str) -> bool:
    """Whether it is made of words, as names are and keys are not."""
    words = re.split(r"[-+~_./@]", name)
    return all(len(each) <= _LONGEST_WORD and _WORD.fullmatch(each) for each in words)
