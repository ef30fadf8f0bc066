"""The jobs, and what is right to say of each."""

from dataclasses import dataclass
from pathlib import Path

from trainmon.schema.report import Finding, Report

_HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Case:
    name: str
    script: str
    fault: str
    """Which of the script's faults it has."""
    kind: str
    setting: str | None
    """Of one of the finding's actions, if that is checked."""
    epochs: int | None = None
    updates: int | None = None
    resumes: bool = True

    def finding(self, report: Report) -> Finding | None:
        """That of the planted fault. On a busy host, another may lead."""
        return next((each for each in report.findings if each.kind == self.kind), None)

    @property
    def path(self) -> Path:
        return _HERE / "jobs" / self.script

    @property
    def capture(self) -> Path:
        return _HERE / "captures" / f"{self.name}.json.xz"


_PAIRS, _VOLUMES = "sentence_pairs.py", "monai_volumes.py"
_LEARNER, _PENDULUM = "fastai_learner.py", "torchrl_pendulum.py"
CASES = (
    Case(
        "diffusers", "train_text_to_image.py", "", "validation", "--validation_epochs", 6251, 50_003
    ),
    Case("sentence_trainer", _PAIRS, "trainer", "validation", "eval_steps", 30, 60_000),
    Case("sentence_fit", _PAIRS, "fit", "validation", "evaluation_steps", 30, 60_000),
    Case(
        "sentence_old_fit", _PAIRS, "old_fit", "validation", "evaluation_steps", 30, resumes=False
    ),
    Case("ignite", "ignite_engine.py", "", "validation", None, 500),
    Case("monai_loading", _VOLUMES, "loading", "loader_in_main", "cache_rate", 5000),
    Case("monai_validation", _VOLUMES, "validating", "validation", "interval", 5000),
    Case("fastai_saving", _LEARNER, "saving", "checkpoint", "every_epoch", 900),
    Case("fastai_loading", _LEARNER, "loading", "loader_in_main", "num_workers", 900),
    Case("torchrl_rollout", _PENDULUM, "collecting", "slow_rollout", "num_workers", resumes=False),
    Case(
        "torchrl_saving", _PENDULUM, "saving", "checkpoint", "save_trainer_interval", resumes=False
    ),
    Case("litgpt", "litgpt_finetune.py", "", "validation", "--eval.interval", 400),
)
