"""Makes text from the job safe to keep: printable, and without tokens or passwords."""

import re
import shlex
from collections.abc import Sequence

MASK = "***"

# `token` must end the word, so that `tokenizer` and `max_tokens` stay readable.
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization"
    r"|(?:api|access|secret|private|wandb|license)[-_]?key)"
)
_SECRET_OPTION = re.compile(rf"(?i)^--?[\w.-]*{_NAME}$")
_SECRET_ARGUMENT = re.compile(rf"(?is)^([\w.+-]*{_NAME}=).+")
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
_IN_SHELL_TEXT = re.compile(rf"(?i)({_NAME}=|--[\w-]*{_NAME}\s+)[^\s'\"]+")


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


def mask_command(arguments: Sequence[str]) -> str:
    shown = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if _SECRET_OPTION.match(previous) and not argument.startswith("--"):
            shown.append(MASK)
            continue
        safe = _SECRET_ARGUMENT.sub(rf"\1{MASK}", argument)
        safe = mask_text(_IN_SHELL_TEXT.sub(rf"\1{MASK}", safe))
        shown.append(shlex.quote(safe) if " " in safe else safe)
    return " ".join(shown)
