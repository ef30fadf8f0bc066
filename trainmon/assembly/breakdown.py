"""The ledger as a report's table: one row for each line that matters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.ledger.bookings import Booking, Doing, by_stack, total
from trainmon.analysis.loader.batch_wait import doing_of
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import depth_of
from trainmon.analysis.stacks.debugging import aid_in
from trainmon.analysis.stacks.profile import sites_of
from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.schema.report import Finding, Kind, Phase, Resource, Row
from trainmon.schema.samples import Frame
from trainmon.units import rounded

T = TypeVar("T")
_SMALL = 0.02  # A smaller row is within the error of the samples.
_NO_MERE_LAYER = 0.05  # A model has dozens of lines below that, such as its activations.
_THOUSANDTHS = 1000
_RESOURCES: dict[Doing | None, Resource] = {
    **dict.fromkeys(("child", "peer", "lock", "sleep"), "waiting"),
    "storage": "storage",
    "python": "python",
    "copy": "python",
}
_TRAINING: tuple[Phase, ...] = (*patterns.MODEL_PHASES, "sync")
_Group = tuple[Account | None, Phase, Kind | None]


def breakdown_of(summary: Summary, findings: Sequence[Finding]) -> list[Row] | None:
    if summary.trainer is None:
        return None
    ledger, groups = summary.ledger, defaultdict[_Group, list[Booking]](list)
    for account, booking in ledger.everything():
        groups[account, booking.phase, _kind(account, booking, findings)].append(booking)
    rows = [Row(phase=None, location=None, share=ledger.unsampled)]
    for (account, phase, kind), bookings in groups.items():
        period = ledger.period_of(account) if account else None
        for site, own in _by_line(bookings, summary).items():
            row = Row(
                phase=phase,
                location=summary.code.location(site) if site else None,
                share=total(own) * (1 - ledger.unsampled),
                period_seconds=rounded(period),
                resource=_resource(own, summary),
                trains=None if summary.other_framework and phase != "data" else _trains(own),
                kind=kind,
            )
            rows.append(row)
    return tabled(rows, ledger.rate)


def tabled(rows: Iterable[Row], rate: float | None) -> list[Row] | None:
    """Costliest first, with shares that add up to 1, and each phase's small rows joined."""
    rows = _joined(rows)
    if not (whole := sum(each.share for each in rows)):
        return None
    rows = _joined(
        each if each.share >= _SMALL * whole else replace(each, location=None, period_seconds=None)
        for each in rows
    )
    shares = rounded_to_one({at: each.share / whole for at, each in enumerate(rows)})
    return [
        replace(rows[at], share=share, ms_per_step=rounded(1000 * share / rate) if rate else None)
        for at, share in sorted(shares.items(), key=lambda item: -item[1])
    ]


def rounded_to_one(shares: Mapping[T, float]) -> dict[T, float]:
    """To thousandths, without those that come to none."""
    parts = {key: round(share * _THOUSANDTHS) for key, share in shares.items()}
    parts[max(parts, key=parts.__getitem__)] += _THOUSANDTHS - sum(parts.values())
    return {key: part / _THOUSANDTHS for key, part in parts.items() if part}


def key_of(row: Row) -> object:
    """Equal for the rows of one line, in whichever window."""
    place = row.location and (row.location.file, row.location.line)
    return row.phase, place, row.kind if row.phase == "data" and row.period_seconds else None


def _joined(rows: Iterable[Row]) -> list[Row]:
    """The largest of a line's rows speaks for them."""
    joined: dict[object, Row] = {}
    for row in sorted(rows, key=lambda each: -each.share):
        first = joined.get(key_of(row))
        joined[key_of(row)] = replace(first, share=first.share + row.share) if first else row
    return list(joined.values())


def _kind(account: Account | None, booking: Booking, findings: Sequence[Finding]) -> Kind | None:
    own = account.kind if account else "debug_mode" if aid_in(booking.stack) else None
    own = "host_bound" if booking.work else own
    kinds = [each.kind for each in findings]
    if own in kinds:
        return own
    sharing = (kind for kind in kinds if RULES[kind].rows and booking.phase in RULES[kind].phases)
    return next(sharing, None)


def _by_line(bookings: list[Booking], summary: Summary) -> dict[Frame | None, list[Booking]]:
    """A model's layers count for the line that calls it. Its other costly lines stand alone."""
    code, sites = summary.code, sites_of(by_stack(bookings), summary.code)
    own_work: Counter[Frame] = Counter()
    for each in bookings:
        if (site := sites.get(each.stack)) and not _calls_a_layer(each, site):
            own_work[site] += round(_THOUSANDTHS * each.share)
    lines: dict[Frame | None, list[Booking]] = defaultdict(list)
    for each in bookings:
        site = sites.get(each.stack)
        if each.phase == "forward" and each.in_model and not each.work:
            stands_alone = site and own_work[site] >= _THOUSANDTHS * _NO_MERE_LAYER
            if not (site and stands_alone and not _calls_a_layer(each, site)):
                site = code.site(patterns.above_model(each.stack)) or site
        lines[site].append(each)
    return lines


def _calls_a_layer(booking: Booking, site: Frame) -> bool:
    return patterns.MODULE_CALL.found_in(booking.stack[depth_of(site, booking.stack) :])


def _resource(bookings: list[Booking], summary: Summary) -> Resource | None:
    largest, half = max(bookings, key=lambda each: each.share), total(bookings) / 2
    if largest.phase in ("sync", "transfer", "communication"):
        return "ranks" if largest.phase == "communication" else "gpu"
    if total(each for each in bookings if each.work) > half:
        return "python"
    if largest.phase in patterns.MODEL_PHASES or total(b for b in bookings if b.in_model) > half:
        return "gpu" if summary.gpu.computing else "cpu"
    if largest.phase == "data" and summary.trainer:
        loading = summary.loader.loading
        if doing_of(largest.stack, summary.trainer) in ("loading", "sampling"):
            return "storage" if loading and loading.storage_share > 1 / 2 else "cpu"
        return "workers"
    return None if summary.other_framework else _RESOURCES.get(largest.doing, "cpu")


def _trains(bookings: list[Booking]) -> bool:
    """An exchange trains where it lies within the model or its backward pass."""
    largest = max(bookings, key=lambda each: each.share)
    within = largest.in_model or patterns.AUTOGRAD.found_in(largest.stack)
    return largest.phase in _TRAINING or (largest.phase == "communication" and within)
