"""Turns the first action of a report into options for the twin, as a user would."""

import re

from benchmarks.accuracy.packages.case import Options, PackageCase
from trainmon.schema.report import Action, Report

_THREAD_CAP = re.compile(r"(?:set_num_threads\(|OMP_NUM_THREADS=)(\d+)")
_SWITCH = re.compile(r"(\w+)=True")
_EVERY = re.compile(r"every ([\d,]+) steps")
_HALF = re.compile(r"\bhalf as\b|\btwice as fast\b|\bhalv(?:e|ing)\b")


def first_action(report: Report) -> Action | None:
    return next(iter(report.findings[0].actions), None) if report.findings else None


def changes_for(case: PackageCase, report: Report) -> Options | None:
    """None where there is no action, or none that this job can follow."""
    if not (action := first_action(report)):
        return None
    cap: Options = {"threads": int(found[1])} if (found := _THREAD_CAP.search(action.text)) else {}
    if action.setting and action.value is not None:
        if action.setting not in case.options:
            return cap or None
        switches = {name: True for name in _SWITCH.findall(action.text) if name in case.options}
        return cap | switches | {action.setting: action.value}
    if cap:
        return cap
    # The case's own fix is an answer only to a sentence about its own fault.
    if report.verdict != case.kind:
        return None
    if case.interval and (every := _EVERY.search(action.text)):
        return {case.interval: int(every[1].replace(",", ""))}
    if "twice as many environments" in action.text and "n_envs" in case.options:
        return {"n_envs": 2 * case.options["n_envs"]}
    if _HALF.search(action.text):
        return {case.interval: 2 * case.options[case.interval]} if case.interval else case.half_fix
    return case.fix
