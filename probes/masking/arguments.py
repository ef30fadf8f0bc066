"""Shows of a command line only what is known to be harmless."""

import re
import shlex
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby
from posixpath import basename

from trainmon.frameworks.catalogue import HARMLESS_OPTIONS, LAUNCHERS, SETTING_NAMES
from trainmon.probes.masking.numbers import mentions_a_secret, shown_numbers
from trainmon.probes.masking.patterns import (
    HIDDEN,
    MASK,
    is_a_switch,
    is_wordlike,
    mask_argument,
    names_a_secret,
)
from trainmon.probes.masking.vocabulary import is_vocabulary

_NUMBER = r"[-+]?(\d{1,12}(_\d{3}){0,3}(\.\d{0,18})?|\.\d{1,18})(e[-+]?\d{1,2})?"
NUMBERS = re.compile(rf"[\[(]?{_NUMBER}(, ?{_NUMBER})*[\])]?", re.ASCII)
_RUNS_SCRIPTS = re.compile("|".join([r"i?python[\d.]*t?", *map(re.escape, sorted(LAUNCHERS))]))
_WORDS = re.compile(
    r"(?i:true|false|none|null|yes|no|on|off|auto)|-{0,2}|cuda:\d\d?"
    r"|env|sudo|srun|mpirun|uv|(ba)?sh"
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
_INSTALLED = re.compile(r"[\w./+-]*/bin/[A-Za-z][\w-]*")
_SUBCOMMAND = re.compile(r"[a-z]{2,16}([-_][a-z]{1,16}){0,4}")
_JOINED_WORD = re.compile(r"""'(?:[^']|'"'"')*'(?!\S)|\S+""")
_LONGEST_LIST, _KEPT_OF_A_LIST = 16, 4
"""More values in a row than anyone types come from a glob, and a few show what it matched."""
_MOST_WORDS, _LONGEST_COMMAND = 400, 3000
"""Room for a hundred options with their values, in some 40 lines of a report."""
_SCHEME = re.compile(r"(https?|s3|gs|az|hdfs|hf|file|tcp|env)://")
_KERNEL = re.compile(r"ipykernel|ipython")
"""`idle_job` knows a notebook by these words."""

PathCheck = Callable[[Sequence[str]], Container[str]]
"""Gives those of some paths that exist."""


def shown_command(arguments: Sequence[str], existing: PathCheck) -> str:
    words = list(arguments)
    if words and len(words[0].split()) > 1 and words[0] not in existing(words[:1]):
        words[:1] = words[0].split()  # A title that the process gave itself.
    words, counts = _shortened(words)
    shown = shown_words(words, existing)
    pieces = [_more(counts[n]) if n in counts else joined([each]) for n, each in enumerate(shown)]
    return _cut(pieces, [counts.get(n, 1) for n in range(len(pieces))])


def words_of(command: str) -> list[str]:
    """Undoes `joined`, which quotes only the words that hold a space."""
    words = _JOINED_WORD.findall(command)
    return [shlex.split(each)[0] if " " in each else each for each in words]


def all_but_numbers(words: Sequence[str]) -> Container[str]:
    """The `PathCheck` for a command that 0.3.0 has filtered, which let every number through."""
    return {each for each in words if not NUMBERS.fullmatch(each.rpartition("=")[2])}


def _shortened(words: Sequence[str]) -> tuple[list[str], dict[int, int]]:
    """Also the index of each word that stands for others, with how many those are."""
    kept: list[str] = []
    counts: dict[int, int] = {}
    seen = 0
    for is_a_list, group in groupby(words, lambda word: word[:1] != "-" and "=" not in word):
        run = list(group)
        room = min(len(run), max(0, _MOST_WORDS - len(kept)))
        if is_a_list and len(run) > _LONGEST_LIST and room > _KEPT_OF_A_LIST:
            kept += [*run[:_KEPT_OF_A_LIST], HIDDEN]
            counts[len(kept) - 1] = len(run) - _KEPT_OF_A_LIST
        elif room < len(run) and (rest := len(words) - seen - room) > 1:
            kept += [*run[:room], HIDDEN]
            counts[len(kept) - 1] = rest
            break
        else:
            kept += run
        seen += len(run)
    return kept, counts


def _cut(pieces: list[str], counts: list[int]) -> str:
    """`counts` says how many arguments each piece stands for."""
    if len(whole := " ".join(pieces)) <= _LONGEST_COMMAND:
        return whole
    room, end = _LONGEST_COMMAND - len(_more(sum(counts))), 0
    while (room := room - len(pieces[end]) - 1) >= 0:
        end += 1
    return " ".join([*pieces[:end], _more(sum(counts[end:]))])


def _more(count: int) -> str:
    return f"{HIDDEN}[+{count}]"


def joined(words: Sequence[str]) -> str:
    return " ".join(shlex.quote(each) if " " in each else each for each in words)


def shown_words(words: Sequence[str], existing: PathCheck) -> list[str]:
    """One for each of `words`."""
    values = (found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word)))
    paths = existing([*words, *values])
    kept = zip(["", *words], _kept(words, paths), strict=False)
    return [mask_argument(shown, previous) for previous, shown in kept]


def _kept(words: Sequence[str], paths: Container[str]) -> Iterator[str]:
    script_is_due = subcommand_is_due = False
    secret_option = ""  # It may take several values.
    for index, word in enumerate(words):
        option = words[index - 1] if index and _awaits_a_value(words[index - 1]) else ""
        if option or "=" in word:
            secret_option = option if mentions_a_secret(option) else ""
        names_the_code = False
        if not index and _PROGRAM.fullmatch(word) and "://" not in word:
            shown = word
        elif script_is_due and option == "-c":
            shown, names_the_code = HIDDEN, True
        elif script_is_due and _is_script(word, option):
            shown, names_the_code = word, True
        elif subcommand_is_due and _SUBCOMMAND.fullmatch(word):
            shown = word
        elif NUMBERS.fullmatch(word) and word not in paths:
            shown = shown_numbers(word, option or secret_option)
        else:
            shown = _argument(word, option, paths)
            names_the_code = not option and word in paths
        subcommand_is_due = script_is_due and bool(_INSTALLED.fullmatch(shown))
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
    return bool(_SCRIPT.fullmatch(word) or (not option and _INSTALLED.fullmatch(word)))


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
            is_secret = names_a_secret(name) and not is_a_switch(given)
            return f"{name}={MASK if is_secret else _value(given, name, paths)}"
    elif word.startswith("--") and is_wordlike(word):
        return word
    if re.match(r"-[A-Za-z]", word):
        return word if word[2:] == "" or word in ("-um", "-lr", "-np") else word[:2] + HIDDEN
    return value


def _value(text: str, name: str, paths: Container[str]) -> str:
    if text in paths or _WORDS.fullmatch(text) or _RUNS_SCRIPTS.fullmatch(text):
        return text
    if NUMBERS.fullmatch(text):
        return shown_numbers(text, name)
    if is_vocabulary(text) and not mentions_a_secret(name):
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
