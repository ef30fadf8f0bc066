"""Stable-Baselines3."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Change, Dialect, Half
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern


class AlgorithmDialect(Dialect):
    def more_environments(self, times: int) -> Change | None:
        """Only for an on-policy algorithm, whose rollout then keeps its size."""
        environments, steps = self.number("n_envs"), self.number("n_steps")
        if not (environments and steps) or steps % times:
            return None
        more, fewer = environments * times, steps // times
        return Change(
            {"n_envs": more, "n_steps": fewer},
            words=f"make them with n_envs={more}, and give the algorithm n_steps={fewer}",
            also=f"Divide any callback's eval_freq and save_freq by {times}. "
            "To resume, pass the environments and n_steps to load.",
            saved={"n_steps": fewer},
        )

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        """Forward and the loss are its own code, and it has no such setting."""
        return None

    def compile(self) -> Change | None:
        """Its updates call the policy's other methods, which compiling it leaves as they are."""
        return None


FRAMEWORK = Framework(
    name="Stable-Baselines3",
    phases={
        "validation": (Pattern("stable_baselines3/common/evaluation.py"),),
        "checkpoint": (Pattern("stable_baselines3/common/save_util.py", r"save_\w+"),),
        "logging": (Pattern("stable_baselines3/common/logger.py", "dump"),),
        "rollout": (Pattern(("stable_baselines3/", "sb3_contrib/"), "collect_rollouts"),),
    },
    trainer=(Pattern(("stable_baselines3/", "sb3_contrib/"), "learn"),),
    dialect=AlgorithmDialect,
    setting_names=("n_envs", "n_steps"),
    options={"/on_policy_algorithm.py": {"n_envs": "self.n_envs", "n_steps": "self.n_steps"}},
    runs={
        "_policy_algorithm.py": (
            RunCount("learn", "environment", "self.num_timesteps", "self._total_timesteps"),
        )
    },
)
