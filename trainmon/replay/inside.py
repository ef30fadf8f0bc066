"""Which stages of loading, modules and settings differ between two reports."""

from collections.abc import Mapping

from msgspec.structs import asdict

from trainmon.schema.comparison import PartChange, SettingChange
from trainmon.schema.report import Report

_OF_THE_WHOLE, _OF_ITSELF = 0.1, 0.25
"""A smaller difference may well be that between two looks at one job."""
_MOST = 8
_Value = bool | int | str | None


def stage_changes(before: Report, after: Report) -> list[PartChange]:
    old, new = ({s.name: s.ms_per_sample for s in each.pipeline or ()} for each in (before, after))
    return _changed(old, new, max(sum(filter(None, each.values())) for each in (old, new)))


def module_changes(before: Report, after: Report) -> list[PartChange]:
    """The innermost that explains a change, without the modules around it."""
    old, new = (
        {part.name: part.ms_per_step for part in each.model.parts} if each.model else {}
        for each in (before, after)
    )
    whole = max(sum(ms or 0.0 for name, ms in e.items() if "." not in name) for e in (old, new))
    changes = _changed(old, new, whole)

    def is_explained(outer: PartChange) -> bool:
        inner = (each for each in changes if each.name.rpartition(".")[0] == outer.name)
        return sum(map(_difference, inner)) / _difference(outer) >= 1 - _OF_ITSELF

    return [each for each in changes if not is_explained(each)][:_MOST]


def setting_changes(before: Report, after: Report) -> list[SettingChange]:
    """One that could not be read on either side has not changed."""
    old, new = _settings(before), _settings(after)
    return [
        SettingChange(name, value, new[name])
        for name, value in old.items()
        if value is not None and new.get(name) not in (None, value)
    ]


def _changed(
    old: Mapping[str, float | None], new: Mapping[str, float | None], whole: float
) -> list[PartChange]:
    if not (old and new) or None in (*old.values(), *new.values()):
        return []
    parts = (PartChange(name, old.get(name), new.get(name)) for name in {**old, **new})

    def is_clear(part: PartChange) -> bool:
        itself = max(part.before_ms or 0.0, part.after_ms or 0.0)
        return abs(_difference(part)) > max(_OF_THE_WHOLE * whole, _OF_ITSELF * itself)

    return sorted(filter(is_clear, parts), key=lambda each: -abs(_difference(each)))


def _difference(part: PartChange) -> float:
    return (part.after_ms or 0.0) - (part.before_ms or 0.0)


def _settings(report: Report) -> dict[str, _Value]:
    found: dict[str, _Value] = {}
    if model := report.model:
        found |= {"model": model.name, "parameters": model.parameters, "dtype": model.dtype}
        found |= {"trainable_parameters": model.trainable_parameters, "device": model.device}
    for part in filter(None, (report.loader, report.settings)):
        found |= asdict(part)
    return found
