"""The Model and Data views: where the time goes within forward, and within loading."""

from collections.abc import Iterator

from textual.content import Content

from trainmon.render import inside, wording
from trainmon.render.inside import Branch, Tree
from trainmon.schema.report import Report
from trainmon.tui.panel import Page, Panel
from trainmon.tui.text import ADVICE, BLANK, FIGURE, LABEL, fitted, labelled, wrapped
from trainmon.units import percent, pixels

_SHORTEST_BAR, _LONGEST_BAR, _LONGEST_DETAIL = 4, 48, 22
_WORTH_A_ROW = 0.005
_NO_MODEL = "No forward pass has been seen in a torch module, or its objects cannot be read."
_NO_STAGES = "Loading has not been caught often enough, or does not go through a DataLoader."


class ModelView(Page):
    TITLE = "Model"

    def all_lines(self, report: Report, width: int) -> Iterator[Content]:
        tree = inside.model_tree(report)
        yield from _with_facts(tree, tree.facts, width, "$forward", _NO_MODEL)
        yield from opportunity_lines(report, width)


class DataView(Page):
    TITLE = "Data pipeline"

    def all_lines(self, report: Report, width: int) -> Iterator[Content]:
        tree = inside.data_tree(report)
        loader = [each for each in wording.progress(report) if each[0] == "Loader"]
        yield from _with_facts(tree, tree.facts + loader, width, "$data", _NO_STAGES)


class StagePanel(Panel):
    """For the overview, which has room for the costliest stages alone."""

    def lines(self, report: Report, width: int, height: int) -> Iterator[Content]:
        tree = inside.data_tree(report)
        flat = [
            Branch(
                (each.name,),
                each.share,
                each.ms_per_sample,
                pixels(each.input_size) if each.input_size else "",
            )
            for each in (report.pipeline or [])[: height - 1]
            if each.share >= _WORTH_A_ROW
        ]
        self.entitle(
            tree.title, f"ends as {pixels(report.sample_size)}" if report.sample_size else ""
        )
        return tree_lines(tree._replace(branches=flat), width, "$data")


def opportunity_lines(report: Report, width: int) -> Iterator[Content]:
    if report.opportunities:
        yield Content.styled("Opportunities", LABEL)
        for action, reasons in map(inside.opportunity, report.opportunities):
            yield from (*wrapped(action, width, "→ ", ADVICE), *wrapped(reasons, width, "  "))
        yield BLANK


def tree_lines(tree: Tree, width: int, colour: str) -> Iterator[Content]:
    """What room there is goes to the names, then to the details, then to the bars."""
    name, share, time, detail = tree.header
    time = time.rjust(1 + max([len(time), *(len(each.time) for each in tree.branches)]))
    names = [Content.assemble((each.lines, "$line"), each.name) for each in tree.branches]
    figures = len(share) + len(time) + 3
    left = max(len(name), max((each.cell_length for each in names), default=0))
    left = min(left, max(width // 2, width - figures - _SHORTEST_BAR - _LONGEST_DETAIL))
    right = min(_LONGEST_DETAIL, max((len(each.detail) for each in tree.branches), default=0))
    right = right and max(0, min(max(right, len(detail)), width - left - figures - _SHORTEST_BAR))
    bar = max(0, min(_LONGEST_BAR, width - left - figures - right - 1))
    heading = f"{name:<{left}} {share} {time} {'':<{bar}} {detail * bool(right)}"
    yield Content.styled(heading.rstrip(), LABEL)
    for label, each in zip(names, tree.branches, strict=True):
        yield Content.assemble(
            fitted(label, left),
            (f" {percent(each.share):>{len(share)}} {each.time:>{len(time)}} ", FIGURE),
            (("■" * round(bar * each.share) or "·")[:bar].ljust(bar), colour),
            " ",
            fitted(Content.styled(each.detail, LABEL), right),
        )


def _with_facts(
    tree: Tree, facts: list[tuple[str, str]], width: int, colour: str, nothing: str
) -> Iterator[Content]:
    yield from (*labelled(facts, width), *[BLANK] * bool(facts))
    if tree.branches:
        yield from tree_lines(tree, width, colour)
    elif not tree.facts:
        yield from wrapped(nothing, width, style=LABEL)
    yield BLANK
