"""ultralytics' YOLO trainer."""

from collections.abc import Mapping

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Cadence, Change, Dialect, Half, Pause
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.insides import LoadingFrames
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value

_WORKER = Pattern("torch/utils/data/_utils/worker.py", "_worker_loop")


class YoloDialect(Dialect):
    @property
    def caches_only_files(self) -> bool:
        return True

    def cadence(self, pause: Pause) -> Cadence | None:
        switch = "val" if pause == "validation" else "save"
        return Cadence(1, "epochs") if self.options.get(switch) else None

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        return Change({"workers": arguments["num_workers"]}) if "num_workers" in arguments else None

    def worker_counts(self, cores: int) -> range:
        """Whatever it is told, it starts none on a CPU, and elsewhere no more than one a core."""
        return range(1, cores + 1) if self.on_gpu or self.runs(_WORKER) else range(0)

    def cache(self) -> Change | None:
        if self.options.get("cache") in (True, "ram"):
            return None
        if self.options.get("task") == "classify":
            condition = "the decoded images fit in memory, at their full size"
            return Change({"cache": "ram"}, words="set cache=ram", condition=condition)
        return Change(
            {"cache": "ram"},
            words="set cache=ram",
            condition="the resized images fit in memory, since it is dropped otherwise",
            effect="training",
            price="Mosaics then draw on all images, not only the latest, and runs do not repeat.",
        )

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        """It builds the optimizer itself, and has no such setting."""
        return None

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        return _restored_on_resuming("amp")

    def compile(self) -> Change | None:
        return _restored_on_resuming("compile")


def _restored_on_resuming(flag: str) -> Change:
    also = f"To resume, change {flag} in the checkpoint's train_args too."
    return Change({flag: True}, also=also, saved={flag: True})


FRAMEWORK = Framework(
    name="ultralytics",
    phases={
        "validation": (Pattern("ultralytics/engine/trainer.py", "validate|final_eval"),),
        "data": (Pattern("ultralytics/data/build.py", "__iter__"),),
        "logging": (
            Pattern("ultralytics/engine/trainer.py", "save_metrics"),
            Pattern("ultralytics/utils/plotting.py"),
            Pattern("ultralytics/utils/callbacks/"),
        ),
        "optimizer": (Pattern("ultralytics/engine/trainer.py", "optimizer_step"),),
    },
    trainer=(Pattern("ultralytics/engine/trainer.py", "_do_train"),),
    runs={
        "ultralytics/engine/trainer.py": (
            RunCount("_do_train", "epochs", "epoch", "self.epochs"),
            RunCount("_do_train", "accumulation", "self.accumulate"),
        )
    },
    loading=LoadingFrames(
        decodes=(
            Pattern("ultralytics/utils/patches.py", r"_?imread\w*"),
            Pattern("ultralytics/data/base.py", "load_image"),
        ),
        original_size=("w0", "h0"),
    ),
    dialect=YoloDialect,
    setting_names=("workers",),
    options={
        "ultralytics/engine/trainer.py": {
            "cache": "self.args.cache",
            "task": "self.args.task",
            "val": "self.args.val",
            "save": "self.args.save",
        }
    },
)
