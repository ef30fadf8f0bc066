"""Names a node after its --via prefix, which may hold a token, and keeps that out of errors."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from posixpath import basename
from typing import NamedTuple

from trainmon.probes.linux.paths import existing_for
from trainmon.probes.masking.arguments import NUMBERS, PathCheck, joined, shown_words
from trainmon.probes.masking.patterns import HIDDEN, MASK, mask_text


class _Launcher(NamedTuple):
    """Its first operand is the pod, container or host."""

    switches: str
    """The options that take no value."""
    places: str
    """The options whose value says where, or as whom."""


_KUBECTL = _Launcher(
    r"-[itq]+|--(stdin|tty|quiet|insecure-skip-tls-verify)",
    r"-[nc]|--(namespace|container|context|cluster)",
)
_DOCKER = _Launcher(r"-[itT]+|--(interactive|tty|privileged)", r"-[uH]|--(user|context|host|index)")
_LAUNCHERS = {
    **dict.fromkeys(("kubectl", "oc"), _KUBECTL),
    **dict.fromkeys(("docker", "podman", "nerdctl", "crictl", "lxc", "incus"), _DOCKER),
    **dict.fromkeys(("apptainer", "singularity", "enroot"), _Launcher(r"--nv", r"--pwd")),
    "ssh": _Launcher(r"-[46AaCqTtvXxY]+|--", r"-[plJ]"),
    "srun": _Launcher(r"--(overlap|whole|quiet|unbuffered)", r"-[wNn]|--(nodelist|jobid)"),
    "nsenter": _Launcher(r"-[amuinpUC]+", r"-t|--target"),
}
_VERBS = ("exec", "debug", "rsh", "compose", "container")
_PLACE = re.compile(r"((ssh|tcp|instance)://)?([\w.-]+@)?\w[\w./-]*(:\d{1,5})?", re.ASCII)
_PIECE = re.compile(r"[^\W_]+")
_ASSIGNED = re.compile(r"""(?<=\w=)("[^"]*"?|'[^']*'?|\S+)""")
_TELLING = 4


def name_and_secrets(
    words: Sequence[str], existing: PathCheck | None = None
) -> tuple[str, tuple[str, ...]]:
    """The secrets are the pieces of the prefix that the name leaves out."""
    words = words[:-1] if words and words[-1] == "--" else words
    shown = shown_words(words, existing or partial(existing_for, os.getpid()))
    for index in range(1, len(words)):
        if words[index - 1] == "-p" and NUMBERS.fullmatch(words[index]):
            shown[index] = HIDDEN  # As for sshpass.
    for index in _known(words):
        shown[index] = mask_text(words[index])
    secrets: dict[str, None] = {}
    for word, kept in zip(words, shown, strict=True):
        left_out = word.removeprefix(kept.removesuffix(HIDDEN).removesuffix(MASK))
        secrets |= dict.fromkeys(_PIECE.findall(left_out))
    return joined(shown) or "this host", tuple(secrets)


def without_secrets(message: str, secrets: Sequence[str]) -> str:
    """A launcher may echo its arguments quoted, escaped or cut short, so pieces are compared."""

    def piece(found: re.Match[str]) -> str:
        pairs = (sorted((found[0], each), key=len) for each in secrets)
        told = any(a == b or (len(a) >= _TELLING and a in b) for a, b in pairs)
        return HIDDEN if told else found[0]

    return mask_text(_PIECE.sub(piece, message))


def without_values(message: str) -> str:
    """A wrapper may also echo a token that it took from a file or the environment."""
    return _ASSIGNED.sub(HIDDEN, message)


def _known(words: Sequence[str]) -> Iterator[int]:
    """The indices of the words that a launcher's syntax shows to be harmless."""
    launcher, option, placed = None, "", False
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if option and launcher and not word.startswith("-"):
            known = bool(re.fullmatch(launcher.places, option) and _PLACE.fullmatch(word))
            option = ""
        elif word in _LAUNCHERS or (not index and basename(word) in _LAUNCHERS):
            launcher, placed, known = _LAUNCHERS[basename(word)], False, True
        elif launcher is None:
            known = False
        elif word.startswith("-"):
            switch = bool(re.fullmatch(launcher.switches, word))
            place = re.fullmatch(launcher.places, name) and _PLACE.fullmatch(value)
            known = (switch and not option) or bool(place)
            # `-ab` may be two options, of which the last takes the next word.
            glued = not word.startswith("--") and not re.fullmatch(r"-[A-Za-z]{1,3}", word)
            option = "" if switch or equals or glued else word
            launcher = None if word == "--" and not switch else launcher
        elif placed:
            launcher, known = None, False
        else:
            known, placed = bool(_PLACE.fullmatch(word)), word not in _VERBS
        if known:
            yield index
