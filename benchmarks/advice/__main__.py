"""Follows each action's settings on the real library, fresh and resumed.

python -m benchmarks.advice [LIBRARY[:PATTERN]...]

It prints a Markdown table, and exits with 1 if any raises an error, is ignored, or changes which
samples an epoch holds without saying so.
"""

import argparse
import json
import re
import sys

from benchmarks.accuracy.case import Skipped
from benchmarks.accuracy.environments import interpreter
from benchmarks.advice.case import Case, Failed, Outcome, Seen
from benchmarks.advice.cases import LIBRARIES, NEED_A_GPU
from benchmarks.advice.checks import harmless
from benchmarks.advice.library import Library, started
from trainmon.schema.report import Action


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = f"of {', '.join(LIBRARIES)}. After a colon comes a pattern for the names of cases"
    parser.add_argument("names", nargs="*", help=names)
    chosen = [name.partition(":")[::2] for name in parser.parse_args().names or LIBRARIES]
    for name, pattern in chosen:
        if not _cases(name, pattern):
            parser.error(f"there is no case {name}:{pattern}")
    try:
        python = interpreter("packages")
    except Skipped as reason:
        parser.error(f"{reason}: run `python -m benchmarks.accuracy environments`")
    print("| Library | Case | Settings | Result |\n|---|---|---|---|")
    failures = 0
    for name, pattern in chosen:
        with started(python, LIBRARIES[name][0]) as library:
            failures += sum(not _passes(name, library, case) for case in _cases(name, pattern))
        if name in NEED_A_GPU and not pattern:
            _print_row(name, NEED_A_GPU[name], None, "not followed: it needs a GPU")
    return 1 if failures else 0


def _cases(name: str, pattern: str) -> list[Case]:
    cases = LIBRARIES[name][1] if name in LIBRARIES else ()
    return [case for case in cases if re.search(pattern, case.name)]


def _passes(name: str, library: Library, case: Case) -> bool:
    action = None
    try:
        seen, before = library.watch(case)
        action = case.advise(seen)
        _check_what_was_read(case, seen)
        result = _follow(library, case, action, before)
    except Failed as failure:
        _print_row(name, case.name, action, f"**FAILED**: {failure}")
        return False
    _print_row(name, case.name, action, result)
    return True


def _check_what_was_read(case: Case, seen: Seen) -> None:
    read = {e.kind: e.length for e in seen.counters if e.name == "trainer" and e.length}
    if case.run_length and read != case.run_length:
        raise Failed(f"its length was read as {read}")
    counted = seen.model and seen.model.parameters
    if case.parameters not in (None, counted):
        raise Failed(f"its parameters were counted as {counted}")


def _follow(library: Library, case: Case, action: Action | None, before: Outcome) -> str:
    is_offered = bool(action and action.settings)
    if is_offered != bool(case.check):
        raise Failed("no setting is safe here" if is_offered else "no setting was offered")
    if not (action and case.check):
        return "rightly none"
    if case.effect not in (None, action.effect):
        raise Failed(f"its effect is given as {action.effect}")
    for how, checkpoint in ("fresh", None), ("resumed", _saved_by(before)):
        try:
            # The unchanged job goes first, since following an action may edit the checkpoint.
            unchanged = library.train(case, None, checkpoint) if checkpoint else before
            changed = library.train(case, action, checkpoint)
            harmless(action, unchanged, changed)
            case.check(action, unchanged, changed)
        except Failed as failure:
            raise Failed(f"{how}, {failure}") from None
    return f"taken, but {case.needs_a_gpu} needs a GPU" if case.needs_a_gpu else "followed"


def _saved_by(outcome: Outcome) -> str:
    if outcome.checkpoint is None:
        raise Failed("it saved nothing to resume from")
    return outcome.checkpoint


def _print_row(library: str, case: str, action: Action | None, result: str) -> None:
    settings = f"`{json.dumps(action.settings)}`" if action and action.settings else ""
    result = " ".join(result.replace("|", "/").split())
    print(f"| {library} | {case} | {settings} | {result} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
