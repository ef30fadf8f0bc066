"""TorchRL's collectors, which serve any loop, and its Trainer."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Change, Dialect, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_TRAINERS = "torchrl/trainers/trainers.py"
_COLLECTING = Pattern("torchrl/collectors/", "iterator|rollout")
_RECORDING = Pattern(_TRAINERS, r"(LogValidationReward|Recorder)\.__call__")
_BATCHED = Pattern("torchrl/envs/batched_envs.py")
_BATCHES = "SerialEnv", "ParallelEnv"
_OPTIONS = {
    "save_trainer_interval": "self.save_trainer_interval",
    "frames_per_batch": "self._collector.requested_frames_per_batch",
    "environments": "self._collector.n_env",
}
_ONE_MAKER = "create_env_fn and create_env_kwargs are not lists"
_ON_RESUMING = "To resume, load the collector with strict=False and without its env_state_dict."


class TorchRLDialect(Dialect):
    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        if pause == "validation" and self.runs(_RECORDING):
            words = f"multiply record_interval by {rarer.times}"
            return Change(call="LogValidationReward", words=words)
        interval, batch = map(self.number, ("save_trainer_interval", "frames_per_batch"))
        if pause != "checkpoint" or interval is None or not batch:
            return super().less_often(pause, rarer)
        # It saves after the first whole batch that goes beyond the interval.
        period = (interval // batch + 1) * batch
        return Change({"save_trainer_interval": period * rarer.times - 1}, "Trainer")

    def more_environments(self, times: int) -> Change | None:
        """`frames_per_batch` counts the frames of all environments, and so stays as it is."""
        if not self.runs(_COLLECTING):
            return None
        now, frames = map(self.number, ("environments", "frames_per_batch"))
        if now and frames and frames % (now * times):
            return None  # It would round each batch up.
        keep = f"Keep frames_per_batch. {_ON_RESUMING}"
        call = "|".join(_BATCHES)
        if not self.runs(_BATCHED):
            words = f"give the collector SerialEnv({times}, ...) in place of its environment"
            return Change(words=words, also=keep)
        if now:
            return Change({"num_workers": now * times}, call, condition=_ONE_MAKER, also=keep)
        return Change(
            call=call, words=f"multiply the environment's num_workers by {times}", also=keep
        )


FRAMEWORK = Framework(
    name="TorchRL",
    phases={
        "validation": (
            _RECORDING,
            Pattern("torchrl/collectors/_evaluator.py", "evaluate"),
        ),
        "checkpoint": (Pattern(_TRAINERS, "_save_trainer"),),
        "logging": (Pattern(_TRAINERS, "_log"), Pattern("torchrl/record/loggers/")),
        "rollout": (_COLLECTING,),
        "optimizer": (Pattern("torchrl/objectives/utils.py", "step"),),
    },
    trainer=(Pattern(_TRAINERS, "train"),),
    dialect=TorchRLDialect,
    in_use=(_COLLECTING,),
    calls=(*_BATCHES, "LogValidationReward", "Trainer"),
    setting_names=("frames_per_batch", "total_frames"),
    options={_TRAINERS: _OPTIONS},
    runs={
        _TRAINERS: (
            RunCount("train", "environment", "self.collected_frames", "self.total_frames"),
        ),
        "torchrl/collectors/_base.py": (
            RunCount("__iter__", "environment", "self._frames", "self.total_frames"),
        ),
    },
)
