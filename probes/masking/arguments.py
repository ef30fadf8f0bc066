"""Shows of a command line only what is known to be harmless."""

import re
import shlex
from collections.abc import Callable, Container, Iterator, Sequence
from posixpath import basename

from trainmon.frameworks.catalogue import HARMLESS_OPTIONS, LAUNCHERS, SETTING_NAMES
from trainmon.probes.masking.patterns import (
    HIDDEN,
    MASK,
    is_wordlike,
    mask_argument,
    names_a_secret,
)

_NUMBER = r"[-+]?(\d{1,12}(_\d{3}){0,3}(\.\d{0,18})?|\.\d{1,18})(e[-+]?\d{1,2})?"
NUMBERS = re.compile(rf"[\[(]?{_NUMBER}(, ?{_NUMBER})*[\])]?", re.ASCII)
_RUNS_SCRIPTS = re.compile("|".join([r"i?python[\d.]*t?", *map(re.escape, sorted(LAUNCHERS))]))
_WORDS = re.compile(
    r"(?i:true|false|none|null|yes|no|on|off|auto)|-{0,2}|cpu|gpu|cuda(:\d\d?)?|mps"
    r"|run|launch|fit|train|validate|eval|test|predict|env|sudo|srun|mpirun|uv|(ba)?sh"
)
_SETTINGS = re.compile(
    r"(.*\.)?((base_|pretrained_)?(model|tokenizer)([._](name|id|type|name_or_path))?"
    r"|arch|architecture|backbone|dataset([._]name)?|(mixed_)?precision|(torch_)?dtype"
    r"|optim|optimizer|(lr_)?scheduler(_type)?|(\w+_)?strategy|(\w+_)?backend|device|accelerator)"
)
_SETTING_VALUE = re.compile(r"[\w.+-]{1,64}(/[\w.+-]{1,64})?", re.ASCII)
_TAKES_OVERRIDES = ("--", "-m", "--multirun", "--cfg-options", "--opts", "--set", "--overrides")
_ASSIGNMENT = re.compile(r"(?s)((?:--|\+{0,2}|~)[A-Za-z_][\w./@-]*)=(.*)", re.ASCII)
_PROGRAM = re.compile(r"[\w./+:\[\]()-]+")
_SCRIPT = re.compile(r"[\w./+-]+\.(py|sh|ipynb)")
_SCHEME = re.compile(r"(https?|s3|gs|az|hdfs|hf|file|tcp|env)://")
_KERNEL = re.compile(r"ipykernel|ipython")
"""`idle_job` knows a notebook by these words."""

PathCheck = Callable[[Sequence[str]], Container[str]]
"""Gives those of some paths that exist."""


def shown_command(arguments: Sequence[str], existing: PathCheck) -> str:
    words = list(arguments)
    if words and len(words[0].split()) > 1 and words[0] not in existing(words[:1]):
        words[:1] = words[0].split()  # A title that the process gave itself.
    return joined(shown_words(words, existing))


def joined(words: Sequence[str]) -> str:
    return " ".join(shlex.quote(each) if " " in each else each for each in words)


def shown_words(words: Sequence[str], existing: PathCheck) -> list[str]:
    """One for each of `words`."""
    values = (found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word)))
    paths = existing([*words, *values])
    kept = zip(["", *words], _kept(words, paths), strict=False)
    return [mask_argument(shown, previous) for previous, shown in kept]


def _kept(words: Sequence[str], paths: Container[str]) -> Iterator[str]:
    script_is_due = False
    for index, word in enumerate(words):
        option = words[index - 1] if index and _awaits_a_value(words[index - 1]) else ""
        names_the_code = False
        if not index and _PROGRAM.fullmatch(word) and "://" not in word:
            shown = word
        elif script_is_due and option == "-c":
            shown, names_the_code = HIDDEN, True
        elif script_is_due and _is_script(word, option):
            shown, names_the_code = word, True
        else:
            shown = _argument(word, option, paths)
            names_the_code = not option and word in paths
        if shown == word and _RUNS_SCRIPTS.fullmatch(basename(word)):
            script_is_due = True
        elif names_the_code:
            script_is_due = False
        if (kernel := _KERNEL.search(word)) and kernel[0] not in shown:
            shown += kernel[0] + HIDDEN
        yield shown


def _awaits_a_value(word: str) -> bool:
    return word.startswith("-") and "=" not in word and not NUMBERS.fullmatch(word)


def _is_script(word: str, option: str) -> bool:
    """Known by its place, since the job may have left the folder that it started in."""
    if re.fullmatch(r"-[BEIOPSsu]*m|--module", option):
        return all(part.isidentifier() for part in word.split("."))
    return _SCRIPT.fullmatch(word) is not None


def _argument(word: str, option: str, paths: Container[str]) -> str:
    if (value := _value(word, option, paths)) == word:
        return word
    if found := _ASSIGNMENT.fullmatch(word):
        name, given = found.groups()
        # A value may itself hold `=`, as base64 does.
        may_be_a_value = not name.startswith("--") and (
            option not in ("", *_TAKES_OVERRIDES) or not given.strip("=")
        )
        # A framework's settings take numbers and flags, so they vouch for no word as a value.
        known = _is_setting(name) or _last_part(name) in SETTING_NAMES
        if is_wordlike(name) and (known or not may_be_a_value):
            return f"{name}={MASK if names_a_secret(name) else _value(given, name, paths)}"
    elif word.startswith("--") and is_wordlike(word):
        return word
    if re.match(r"-[A-Za-z]", word):
        return word if word[2:] == "" or word in ("-um", "-lr", "-np") else word[:2] + HIDDEN
    return value


def _value(text: str, name: str, paths: Container[str]) -> str:
    if text in paths or any(each.fullmatch(text) for each in (NUMBERS, _WORDS, _RUNS_SCRIPTS)):
        return text
    if _is_setting(name) and _SETTING_VALUE.fullmatch(text) and not text.startswith("-"):
        return text
    return (scheme[0] if (scheme := _SCHEME.match(text)) else "") + HIDDEN


def _is_setting(name: str) -> bool:
    return _SETTINGS.fullmatch(_plain(name)) is not None or _last_part(name) in HARMLESS_OPTIONS


def _plain(name: str) -> str:
    return name.lstrip("-+~").replace("-", "_").lower()


def _last_part(name: str) -> str:
    return _plain(name).rpartition(".")[2]
