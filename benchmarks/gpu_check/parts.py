"""Checks the host, saves the raw facts, then captures and scores each case as it goes."""

import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.accuracy import storage
from benchmarks.accuracy.capture import capture
from benchmarks.accuracy.case import Case
from benchmarks.accuracy.cuda_cases import ALSO, CUDA, NEEDS, PARTS
from benchmarks.accuracy.gpu_hosts import has_cuda, simulated
from benchmarks.accuracy.running import DRIVER
from benchmarks.accuracy.score import Score
from benchmarks.accuracy.tables import tables
from tests.nvml.card import cuda_variables
from trainmon.demo.launch import job_environment
from trainmon.probes.checkup import check_up
from trainmon.render.formats import render

_REHEARSAL = {"ACCURACY_REHEARSAL": "1", "SIM_GPU": "h100"}
_REHEARSED_SECONDS, _FACTS_PATIENCE = 1, 90


@click.command()
@click.argument("results", type=click.Path(path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(["facts", *PARTS, *(c.name for c in CUDA)]))
@click.option("--rehearse", is_flag=True)
def main(results: Path, parts: tuple[str, ...], rehearse: bool) -> None:
    # An exit unwinds, and so ends the job.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if has_cuda() == rehearse:
        problem = "A rehearsal needs a host without a GPU." if rehearse else "torch finds no GPU."
        raise click.ClickException(problem)
    failed = ["facts"] if "facts" in parts and not _save_facts(results, rehearse) else []
    chosen = [c for part in parts for c in PARTS.get(part, [c for c in CUDA if c.name == part])]
    if chosen:
        _require_stacks(results)
    scores = []
    try:
        for case in chosen:
            if package := _lacking(case, rehearse):
                _say(results, f"{case.name}: left out, as {package} is not installed")
                continue
            score, misses = _try(_rehearsed(case) if rehearse else case, results)
            scores += [score] if score else []
            failed += [case.name] * bool(misses)
    finally:
        if scores and not rehearse:
            (results / "scores.md").write_text("\n\n".join(tables(scores)) + "\n")
    if failed:
        raise click.ClickException(f"These failed: {' '.join(failed)}")


def _say(results: Path, line: str) -> None:
    click.echo(line)
    with open(results / "log.txt", "a") as log:
        print(line, file=log)


def _save_facts(results: Path, rehearse: bool) -> bool:
    """In a process of its own, since it makes a CUDA context."""
    with tempfile.TemporaryDirectory() as folder:
        host = _REHEARSAL | simulated(Path(folder), "h100") if rehearse else {}
        command = [sys.executable, "-m", "benchmarks.gpu_check.facts", results / "facts.jsonl"]
        try:
            subprocess.run(command, env=os.environ | host, timeout=_FACTS_PATIENCE, check=True)
        except subprocess.SubprocessError as error:
            _say(results, f"facts: {error}")
            return False
    _say(results, "facts: saved")
    return True


def _require_stacks(results: Path) -> None:
    command = [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=job_environment(gpus=True), **pipes) as child:
        child.stdout.readline()
        checks = list(check_up(child.pid))
        child.communicate(b"\n")
    (results / "doctor.txt").write_text("".join(f"{each}\n" for each in checks))
    for check in checks:
        if check.name in ("py-spy", "stacks") and not check.ok:
            raise click.ClickException(f"No stacks can be read. {check.summary}")


def _lacking(case: Case, rehearse: bool) -> str | None:
    """A rehearsal compiles no kernels."""
    package = None if rehearse and case.compiles else NEEDS.get(case.name)
    return package if package and not importlib.util.find_spec(package) else None


def _rehearsed(case: Case) -> Case:
    variables = _REHEARSAL
    if case in PARTS["frameworks"]:
        variables = variables | cuda_variables(sys.executable, "slow") | DRIVER
    return replace(case, device="simulated", variables=variables, watch_seconds=_REHEARSED_SECONDS)


def _try(case: Case, results: Path) -> tuple[Score | None, list[str]]:
    """A rehearsal's verdicts mean nothing, so there only an error counts."""
    start, path = time.monotonic(), storage.capture_path(results / "captures", case.name)
    path.parent.mkdir(exist_ok=True)
    try:
        storage.save(capture(case), path)
        score = Score(*storage.replay(path))
        (results / f"{case.name}.txt").write_text(render(score.report, "text"))
        what, holds = ALSO.get(case.name, ("", lambda _: True))
        misses = score.misses + [what] * (not holds(score.report))
    except Exception:  # The other cases are still worth their time on the card.
        _say(results, f"{case.name}: {traceback.format_exc()}")
        return None, ["error"]
    mark = f"WRONG {', '.join(misses)}" if misses else "right"
    if case.device != "cuda":
        mark, misses = "ran", []
    _say(results, f"{case.name}: {mark} ({score.report.verdict}, {time.monotonic() - start:.0f} s)")
    return score, misses


if __name__ == "__main__":
    main()
