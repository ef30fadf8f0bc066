"""One added file teaches trainmon a framework."""

import json
import shutil
import subprocess
import sys

import psutil

from tests.support.processes import script_path

ACME = """
from trainmon.frameworks.counting import LoopObject
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

FRAMEWORK = Framework(
    name="Acme",
    phases={
        "data": (Pattern("acme/engine.py", "pull"),),
        "optimizer": (Pattern("acme/engine.py", "push"),),
    },
    loops={"acme/engine.py": LoopObject("fit", "self.seen", "self.position", ("self.limit",))},
    launchers=("acme-run",),
)
"""
WITH_A_FOLDER = """
import sys
from trainmon.frameworks import known
known.__path__.append(sys.argv.pop(1))
from trainmon.cli.main import main
main()
"""


def test_it_gives_phases_a_counter_and_a_launcher(launch, tmp_path):
    engine, launcher = tmp_path / "site-packages/acme/engine.py", tmp_path / "acme-run"
    engine.parent.mkdir(parents=True)
    for path in (engine, launcher):
        shutil.copy(script_path("acme_trainer.py"), path)
    (tmp_path / "acme.py").write_text(ACME)
    job = launch(sys.executable, launcher, engine).ready()

    arguments = ("snapshot", str(job.pid), "--format", "json", "--duration", "3")
    command = [sys.executable, "-c", WITH_A_FOLDER, tmp_path, *arguments]
    report = json.loads(subprocess.check_output(command, timeout=60))

    (trainer,) = psutil.Process(job.pid).children()
    assert [each["pid"] for each in report["processes"]] == [trainer.pid]
    assert min(report["phases"]["data"], report["phases"]["optimizer"]) > 0.2
    assert (report["steps"]["source"], report["epoch"]["steps"]) == ("counter", 5000)
