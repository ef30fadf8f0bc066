"""The call tree behind a flame graph, for the screen and the HTML report alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from trainmon.origin import is_own, package_of
from trainmon.schema.samples import Frame, Stack
from trainmon.units import place

_DEEPEST = 120
_MOST_PACKAGES = 2
_PLUMBING = ("_", "<", "inner", "wrap", "decorate")


@dataclass(eq=False)
class Call:
    """One line of the user's, one function of a library, or a folded run of those."""

    label: str
    frame: Frame | None = None
    own: bool = False
    share: float = 0.0
    frames: set[Frame] = field(default_factory=set)
    """All that it stands for."""
    beneath: dict[str, "Call"] = field(default_factory=dict)

    @property
    def children(self) -> list["Call"]:
        """Not by size, so that none changes its place as the samples come in."""
        return sorted(self.beneath.values(), key=_source_order)

    @property
    def words(self) -> str:
        """What a search looks in."""
        names = dict.fromkeys(
            each for f in sorted(self.frames, key=str) for each in (f.function, f.file)
        )
        return " ".join((self.label, *names)).lower()

    def matching(self, query: str) -> float:
        """The share of time in or beneath a match."""
        if query.lower() in self.words:
            return self.share
        return sum(each.matching(query) for each in self.beneath.values())


def _source_order(call: Call) -> tuple[str, int, str]:
    return (
        (call.frame.file, call.frame.line, "") if call.own and call.frame else ("~", 0, call.label)
    )


def call_tree(shares: Iterable[tuple[Stack, float]], code_root: str | None, folded: bool) -> Call:
    root = Call("all")
    for stack, share in shares:
        root.share += share
        node = root
        for step in steps_of(stack, code_root, folded):
            node = node.beneath.setdefault(step.label, step)
            node.share += share
            node.frames |= step.frames
    return root


def steps_of(stack: Stack, code_root: str | None, folded: bool) -> list[Call]:
    """Outermost first. Of a very deep stack, the middle is left out."""
    runs = [(own, list(run)) for own, run in groupby(stack, lambda f: is_own(f.file, code_root))]
    steps: list[Call] = []
    for index, (own, run) in enumerate(runs):
        if own or not folded:
            steps += (Call(_label(each, own), each, own, frames={each}) for each in run)
        else:
            steps.append(_folded(run, is_last=index == len(runs) - 1))
    if len(steps) > _DEEPEST:
        steps[_DEEPEST // 2 : -_DEEPEST // 2] = [Call("(frames left out)")]
    return steps


def placed(call: Call, start: float = 0.0, depth: int = 0) -> Iterator[tuple[Call, float, int]]:
    """It and all beneath it, each with where it starts and how deep it is."""
    yield call, start, depth
    for child in call.children:
        yield from placed(child, start, depth + 1)
        start += child.share


def _label(frame: Frame, own: bool) -> str:
    name = frame.function.replace(".<locals>", "")
    return f"{name} {place(frame.file, frame.line)}" if own else f"{package_of(frame.file)}: {name}"


def _folded(run: list[Frame], is_last: bool) -> Call:
    """On the way to the user's code only the packages tell. At the end, what they do."""
    installed = [each for each in run if package_of(each.file) != "python"] or run
    if not is_last:
        packages = list(dict.fromkeys(package_of(each.file) for each in installed))
        return Call(f"({', '.join(packages[:_MOST_PACKAGES])})", frames=set(run))
    public = [f for f in installed if not f.name.startswith(_PLUMBING) and "<" not in f.function]
    called = [each for each in public if each.name == "forward"][-1:] or public[:1] or installed[:1]
    # A framework's or a thread's outermost call, such as `run`, covers everything.
    sources = {package_of(each.file) for each in installed}
    deep = len(sources) > 1 or sources == {"python"}
    telling = (public or installed)[-1] if deep else called[0]
    return Call(_label(telling, own=False), telling, frames=set(run))
