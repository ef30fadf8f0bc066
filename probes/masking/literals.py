"""Takes comments and strings out of source, but for the strings that cannot be a secret.

`tokenize` will not do: before 3.12 it reads the inner strings of a newer job's f-string as names.
"""

import keyword
import re

from trainmon.probes.masking.numbers import mentions_a_secret, shown_numbers
from trainmon.probes.masking.patterns import HIDDEN, is_wordlike
from trainmon.probes.masking.vocabulary import is_vocabulary

_HARMLESS = re.compile(
    r"[rwxa][bt+]{0,2}|(cpu|cuda|mps|xpu|xla|meta)(:\d{0,2})?|([ ,./:_-]|\\[nt]){0,2}"
    r"|__main__|utf-?8|RGBA?|L|np|spawn|fork|forkserver|none|max_length"
    r"|longest|lr|nvidia-smi|ffmpeg|git"
)
_LONGEST_KEY = 24
_LONGEST_NAME = 64
"""A longer string is prose or data, and is not searched for words."""
_ITS_NUMBER = re.compile(r"[ \t]*[:,][ \t]*(?:default[ \t]*=[ \t]*)?(\d+)\b")
_SUBSCRIPTED = re.compile(r"(\w+|[)\]])\[\Z")
_PREFIX = re.compile(r"(?i)(?<!\w)(r?[ft]|[ft]r)\Z")
_FORMAT = re.compile(r"[<>^=]?[-+ ]?#?\d{0,3}[,_]?(\.\d{0,2})?[a-gnosxEFGX%]?")

_QUOTES = ('"""', "'''", '"', "'")
_OPENING = rf"(?P<quote>{'|'.join(_QUOTES)})|(?P<comment>#.*)"
_KEYWORD = rf"(?:{'|'.join(keyword.kwlist)}|match|case|type|lazy)\b"
# Magics, shell escapes and prose: what Python has no use for, or two names in a row.
_FOREIGN = (
    r"(?P<foreign>(?:(?:^|(?<==))[ \t]*[%!/;,]|!(?!=)|[$?`]"
    rf"|\b(?!{_KEYWORD})\w+[ \t]+(?!{_KEYWORD})(?=\w))(?:\\\n|.)*)"
)
_IN_CODE = re.compile(rf"(?=['\"#])(?:{_OPENING})")
_IN_DOUBTFUL_CODE = re.compile(rf"{_OPENING}|{_FOREIGN}", re.MULTILINE)
_IN_FIELD = re.compile(rf"{_OPENING}|[(\[{{}}\]):]")
_SPEC = re.compile(r"[^{}]*")


def _text_until(quote: str, escape: str = r"\\[\s\S]", stops: str = "") -> re.Pattern[str]:
    mark = quote[0]
    plain = (
        rf"[^{mark}\\{stops}]+|{mark}(?!{mark}{mark})" if quote[1:] else rf"[^{mark}\\{stops}\n]+"
    )
    return re.compile(rf"(?:{plain}|{escape})*")


_TEXT = {quote: _text_until(quote) for quote in _QUOTES}
_TEMPLATE_TEXT = {
    (quote, raw): _text_until(quote, named + r"\\[^{}]?|\{\{|\}\}", "{}")
    for quote in _QUOTES
    for raw, named in ((True, ""), (False, r"\\N\{[^{}'\"]*\}|"))
}


class _Lost(Exception):
    """From here on, strings cannot be told from code."""


def without_literals(source: str, parsed: bool) -> list[str]:
    """As many lines as the source has. One that was not `parsed` may not be Python at all."""
    scanner = _Scanner(source)
    try:
        scanner.code(_IN_CODE if parsed else _IN_DOUBTFUL_CODE)
    except (_Lost, RecursionError):
        scanner.hide(len(source))
    return "".join(scanner.kept).split("\n")


class _Scanner:
    def __init__(self, source: str) -> None:
        self._source, self._at = source, 0
        self.kept: list[str] = []

    def code(self, stops: re.Pattern[str]) -> None:
        while found := stops.search(self._source, self._at):
            self._keep(found.start())
            if found.lastgroup != "foreign":
                self._literal(found)
            elif found[0].lstrip().startswith("%%") or any(q in found[0] for q in _QUOTES[:2]):
                raise _Lost
            else:
                self._keep(found.end() - len(found[0].lstrip()))
                self.hide(found.end())
        self._keep(len(self._source))

    def hide(self, end: int) -> None:
        lines = self._source[self._at : end].split("\n")
        if len(lines) == 1:
            self.kept.append(HIDDEN * bool(lines[0]))
        else:
            rest = (x[: len(x) - len(x.lstrip())] + HIDDEN * bool(x.strip()) for x in lines[1:])
            self.kept.append("\n".join((HIDDEN * bool(lines[0]), *rest)))
        self._at = end

    def _keep(self, end: int) -> None:
        self.kept.append(self._source[self._at : end])
        self._at = end

    def _expect(self, text: str) -> None:
        if not self._source.startswith(text, self._at):
            raise _Lost
        self._keep(self._at + len(text))

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        found = pattern.match(self._source, self._at)
        assert found
        return found.end()

    def _literal(self, opening: re.Match[str]) -> None:
        quote, start = opening["quote"], opening.start()
        if not quote:
            self._at = opening.end()
            return
        self._keep(opening.end())
        if prefix := _PREFIX.search(self._source, max(0, start - 2), start):
            self._template(_TEMPLATE_TEXT[quote, "r" in prefix[0].lower()])
            self._expect(quote)
            return
        end = self._end_of(_TEXT[quote])
        name = self._source[self._at : end] if end - self._at <= _LONGEST_NAME else ""
        harmless = _HARMLESS.fullmatch(self._source, self._at, end) or is_vocabulary(name)
        (self._keep if harmless or self._is_key(start, end, quote) else self.hide)(end)
        self._expect(quote)
        self._number_of(name)

    def _number_of(self, name: str) -> None:
        """As in `{"pin": 8462}`. With the string hidden, nothing else will tell what it is."""
        if (found := _ITS_NUMBER.match(self._source, self._at)) and mentions_a_secret(name):
            self._keep(found.start(1))
            self.kept.append(shown_numbers(found[1], name))
            self._at = found.end()

    def _is_key(self, start: int, end: int, quote: str) -> bool:
        if end - self._at > _LONGEST_KEY or not self._source.startswith(f"{quote}]", end):
            return False
        text = self._source[self._at : end]
        owner = _SUBSCRIPTED.search(self._source, max(0, start - 12), start)
        subscript = owner is not None and not re.fullmatch(_KEYWORD, owner[1])
        return subscript and text.isidentifier() and is_wordlike(text)

    def _template(self, text: re.Pattern[str]) -> None:
        """An f-string or a t-string, whose fields are code."""
        while True:
            end = self._end_of(text)
            (self._keep if _HARMLESS.fullmatch(self._source, self._at, end) else self.hide)(end)
            if not self._source.startswith("{", end):
                return
            self._field()

    def _field(self) -> None:
        self._expect("{")
        depth = 0
        while found := _IN_FIELD.search(self._source, self._at):
            self._keep(found.start())
            if found.lastgroup:
                self._literal(found)
            elif not depth and found[0] in ":}":
                break
            else:
                depth += (found[0] in "([{") - (found[0] in ")]}")
                self._keep(found.end())
        if self._source.startswith(":", self._at):
            self._expect(":")
            self._format()
        self._expect("}")

    def _format(self) -> None:
        while True:
            end = self._end_of(_SPEC)
            (self._keep if _FORMAT.fullmatch(self._source, self._at, end) else self.hide)(end)
            if not self._source.startswith("{", end):
                return
            self._field()
